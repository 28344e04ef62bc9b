package wire

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/evenkeel/evenkeel/internal/sim"
)

// Client returns an HTTP client that reaches the server in process, whatever the URL.
func (s *Server) Client() *http.Client { return &http.Client{Transport: s} }

// Config returns an SDK configuration that reaches the server in process, as sim.AccessKey.
func (s *Server) Config() aws.Config { return s.ConfigAs(sim.AccessKey) }

// ConfigAs is Config with another access key, which tells callers apart in the call log.
func (s *Server) ConfigAs(accessKey string) aws.Config {
	return aws.Config{
		Region:       sim.Region,
		BaseEndpoint: aws.String("http://127.0.0.1"),
		HTTPClient:   s.Client(),
		Credentials:  credentials.NewStaticCredentialsProvider(accessKey, sim.SecretKey, ""),
	}
}

// Listener is the server on a loopback port.
type Listener struct {
	URL    string
	server *http.Server
}

// LoopbackAddress checks a host and port. An empty one means a free port.
// Any host but loopback is refused, because the server checks no signature.
func LoopbackAddress(address string) (string, error) {
	host, port, err := net.SplitHostPort(cmp.Or(address, ":0"))
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return "", fmt.Errorf("%q is not a host and a port, such as 127.0.0.1:4566", address)
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return "", fmt.Errorf("the simulator checks no credentials, so it serves on loopback only, not on %s", host)
	}
	return net.JoinHostPort(host, port), nil
}

// Listen serves on an address that LoopbackAddress accepts.
func (s *Server) Listen(address string) (*Listener, error) {
	address, err := LoopbackAddress(address)
	if err != nil {
		return nil, err
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("starting the simulator: %w", err)
	}
	server := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(socket) }() // It ends only through Close.
	return &Listener{URL: "http://" + socket.Addr().String(), server: server}, nil
}

// Close stops serving and drops every connection.
func (l *Listener) Close() error { return l.server.Close() }

// Environment returns the NAME=value pairs that point an AWS client at the listener.
func (l *Listener) Environment() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + l.URL,
		"AWS_REGION=" + sim.Region,
		"AWS_DEFAULT_REGION=" + sim.Region,
		"AWS_ACCESS_KEY_ID=" + sim.AccessKey,
		"AWS_SECRET_ACCESS_KEY=" + sim.SecretKey,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}
