package pgserver

import (
	"io"
	"net"
	"sync"
)

// Link relays connections to a server, and can go silent as a broken network does: nothing is refused or closed, and
// what was sent meanwhile arrives late.
type Link struct {
	listener net.Listener
	relays   sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	held    Direction
	closed  bool
	conns   []net.Conn
}

// Direction is a set of the ways that bytes go.
type Direction uint8

const (
	ToServer Direction = 1 << iota
	FromServer
	BothWays = ToServer | FromServer
)

// NewLink listens on a free loopback port.
func (s *Server) NewLink() (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener}
	l.changed = sync.NewCond(&l.mu)
	l.relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", s.Addr())
			if err != nil {
				client.Close()
				continue
			}
			l.mu.Lock()
			l.conns = append(l.conns, client, server)
			closed := l.closed
			l.mu.Unlock()
			if closed {
				client.Close()
			}
			l.relays.Go(func() { l.relay(server, client, ToServer) })
			l.relays.Go(func() { l.relay(client, server, FromServer) })
		}
	})
	return l, nil
}

// Addr returns the host:port to connect to.
func (l *Link) Addr() string { return l.listener.Addr().String() }

// Cut holds back the bytes that go in these directions, and no others.
func (l *Link) Cut(directions Direction) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = directions
	l.changed.Broadcast()
}

// Mend lets everything through.
func (l *Link) Mend() { l.Cut(0) }

// Close ends every connection.
func (l *Link) Close() {
	l.listener.Close()
	l.mu.Lock()
	l.closed = true
	for _, conn := range l.conns {
		conn.Close()
	}
	l.mu.Unlock()
	l.Mend()
	l.relays.Wait()
}

func (l *Link) relay(to, from net.Conn, direction Direction) {
	_, _ = io.Copy(to, gate{l, from, direction}) // either end may hang up
	to.Close()
}

// gate holds back the result of each read, also the end of the stream.
type gate struct {
	link      *Link
	from      io.Reader
	direction Direction
}

func (g gate) Read(p []byte) (int, error) {
	n, err := g.from.Read(p)
	g.link.mu.Lock()
	defer g.link.mu.Unlock()
	for g.link.held&g.direction != 0 {
		g.link.changed.Wait()
	}
	return n, err
}
