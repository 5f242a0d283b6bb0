package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/ops"
)

// standardStream is the file name that means standard input or output.
const standardStream = "-"

func (s *session) compactCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "compact",
		Short:   "Rewrites the store without its unused space, while Caddy serves",
		Example: "  caddy inbox compact",
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			s.note("Compacting; events are accepted meanwhile.")
			sizes, err := call[ops.Compaction](s, "compact", struct{}{}, nil)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.sayJSON(sizes)
			}
			s.say("The store took %s, and now takes %s.", size(sizes.BytesBefore), size(sizes.BytesAfter))
			return nil
		},
	}
}

func (s *session) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup <file>",
		Short:   "Writes a consistent copy of the store, while Caddy serves",
		Example: "  caddy inbox backup inbox-2026-03-31.db\n  caddy inbox backup - | gzip > inbox.db.gz",
		Args:    oneArgument("the file to write, or - for standard output"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == standardStream && s.isTerminal(s.out) {
				return errors.New("a backup is not text: name a file, or use a pipe")
			}
			written, err := download(cmd.Context(), s, "backup", nil, args[0], io.Copy)
			switch {
			case err != nil, args[0] == standardStream:
				return err
			case s.json:
				return s.sayJSON(map[string]any{"file": args[0], "bytes": written})
			}
			s.say("Wrote %s to %s.", size(written), args[0])
			return nil
		},
	}
}

func (s *session) exportCommand() *cobra.Command {
	var (
		filter ops.Filter
		path   string
	)
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Writes events as JSON Lines, the oldest first, with credentials masked",
		Example: "  caddy inbox export --chat +15555550111 --output chat.jsonl\n  caddy inbox export --state dead | jq -r .body",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.fixTimes(&filter); err != nil {
				return err
			}
			events, err := download(cmd.Context(), s, "export", filter, cmp.Or(path, standardStream), copyLines)
			if err == nil {
				s.note("Exported %s.", ops.Count(events, "event"))
			}
			return err
		},
	}
	addFilterFlags(cmd.Flags(), &filter)
	cmd.Flags().VarP(&once{&path}, "output", "o", "The `file` to write, instead of standard output")
	return cmd
}

// download copies an answer to a new file, which gets its name only once it is whole and on disk.
func download[N any](ctx context.Context, s *session, route string, request any, path string, copy func(io.Writer, io.Reader) (N, error)) (n N, err error) {
	if _, err := os.Lstat(path); path != standardStream && !errors.Is(err, fs.ErrNotExist) {
		return n, cmp.Or(err, fmt.Errorf("%s exists already: remove it, or name a new file", path))
	}
	body, err := s.open(route, request)
	if err != nil {
		return n, err
	}
	defer body.Close()
	if path == standardStream {
		if n, err = copy(s.out, body); err != nil {
			err = fmt.Errorf("the %s is not whole: %w", route, err)
		}
		return n, err
	}

	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer context.AfterFunc(ctx, func() { body.Close() })()
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return n, err
	}
	defer os.Remove(file.Name())
	progress := &countingReader{Reader: body, meter: s.newMeter()}
	n, err = copy(file, progress)
	progress.clear()
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return n, fmt.Errorf("the %s is not whole, so %s was not written: %w", route, path, err)
	}
	return n, os.Rename(file.Name(), path)
}

type countingReader struct {
	io.Reader
	*meter
	count int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count += int64(n)
	r.show(size(r.count) + " so far")
	return n, err
}
