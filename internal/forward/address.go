package forward

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Address is where an upstream listens.
type Address struct {
	// HostPort is dialled, unless there is a Socket.
	HostPort string
	Socket   string
	TLS      bool
	H2C      bool
	// Path, escaped, replaces the request's when it is set. Query goes before the request's.
	Path  string
	Query string
}

const addressForms = "write host:port, an http(s) URL or unix//path/to/socket"

// ParseAddress reads host:port, an http, https or h2c URL, or unix//path. Errors don't quote the text, since
// URLs may hold credentials.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	if network, socket, _ := strings.Cut(text, "/"); network == "unix" || network == "unix+h2c" {
		if socket == "" {
			return Address{}, errors.New("the address names no socket: " + addressForms)
		}
		// No proxy from the environment applies to localhost.
		return Address{HostPort: "localhost:80", Socket: socket, H2C: network == "unix+h2c"}, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return Address{}, fmt.Errorf("the address is malformed (%w): %s", errors.Unwrap(err), addressForms)
	}
	if err := checkURL(u); err != nil {
		return Address{}, err
	}

	address := Address{TLS: u.Scheme == "https", H2C: u.Scheme == "h2c", Path: u.EscapedPath(), Query: u.RawQuery}
	if address.Path == "/." {
		address.Path = "/"
	}
	host, port := u.Hostname(), u.Port()
	if host == "" {
		host = "localhost"
	}
	switch {
	case port != "":
	case address.TLS:
		port = "443"
	default:
		port = "80"
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return Address{}, fmt.Errorf("port %s is out of range: use 1 to 65535", port)
	}
	address.HostPort = net.JoinHostPort(host, port)
	return address, nil
}

func checkURL(u *url.URL) error {
	switch {
	case u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "h2c":
		return fmt.Errorf("the scheme %q is not supported: %s", u.Scheme, addressForms)
	case u.Host == "" || u.Host == ":" || u.Host == "unix:":
		return errors.New("the address has no host: " + addressForms)
	case strings.Trim(u.Host, "0123456789") == "":
		return fmt.Errorf("the address is a bare number: write localhost:%s", u.Host)
	case u.User != nil:
		return errors.New("the address holds a user name: send credentials with header_up Authorization")
	case u.Path == "/":
		// Guessing wrong could post every event to a catch-all route that answers 200.
		return errors.New("the address ends in a lone slash, which is ambiguous: " +
			"drop it to keep each request's path, or write /. to deliver to the root")
	}
	return nil
}
