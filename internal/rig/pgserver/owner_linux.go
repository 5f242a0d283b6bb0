package pgserver

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// nobody runs the server for root, whom PostgreSQL refuses.
const nobody = 65534

type owner struct{ credential *syscall.Credential }

func takeDir(dir string) (owner, error) {
	if os.Geteuid() != 0 {
		return owner{}, nil
	}
	if err := os.Chown(dir, nobody, nobody); err != nil {
		return owner{}, fmt.Errorf("giving PostgreSQL's directory to an unprivileged user: %w", err)
	}
	return owner{&syscall.Credential{Uid: nobody, Gid: nobody}}, nil
}

// own also keeps a test that panics or times out from leaving its server behind.
func (o owner) own(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: o.credential, Pdeathsig: syscall.SIGQUIT}
}
