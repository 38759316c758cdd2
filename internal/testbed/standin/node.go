package standin

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"
)

// node is a loopback listener that can drop its connections, and stop and start again on its port.
type node struct {
	serve func(net.Listener)

	mu       sync.Mutex
	port     int
	listener net.Listener
	conns    map[*trackedConn]struct{}
}

func newHTTPNode(port int, handler http.Handler) *node {
	return &node{port: port, serve: func(listener net.Listener) {
		server := http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
		_ = server.Serve(listener) // It returns when the node stops.
	}}
}

// newTCPNode serves each connection on its own, and then closes it.
func newTCPNode(serve func(net.Conn)) *node {
	return &node{serve: func(listener net.Listener) {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				serve(conn)
			}()
		}
	}}
}

func (n *node) address() string { return n.addressOn("127.0.0.1") }

func (n *node) addressOn(host string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return fmt.Sprintf("%s:%d", host, n.port)
}

func (n *node) running() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.listener != nil
}

func (n *node) start() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listener != nil {
		return nil
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: n.port})
	if err != nil {
		return fmt.Errorf("start the StarRocks stand-in: %w", err)
	}
	n.listener, n.port = listener, listener.Addr().(*net.TCPAddr).Port
	n.conns = map[*trackedConn]struct{}{}
	go n.serve(trackingListener{listener, n})
	return nil
}

func (n *node) stop() {
	n.mu.Lock()
	if n.listener != nil {
		_ = n.listener.Close()
		n.listener = nil
	}
	n.mu.Unlock()
	n.dropConnections()
}

func (n *node) dropConnections() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for conn := range n.conns {
		_ = conn.TCPConn.Close()
	}
	clear(n.conns)
}

type trackingListener struct {
	*net.TCPListener
	node *node
}

func (l trackingListener) Accept() (net.Conn, error) {
	accepted, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	l.node.mu.Lock()
	defer l.node.mu.Unlock()
	if l.node.listener != l.TCPListener {
		_ = accepted.Close()
		return nil, net.ErrClosed
	}
	conn := &trackedConn{accepted, l.node}
	l.node.conns[conn] = struct{}{}
	return conn, nil
}

type trackedConn struct {
	*net.TCPConn
	node *node
}

func (c *trackedConn) Close() error {
	c.node.mu.Lock()
	delete(c.node.conns, c)
	c.node.mu.Unlock()
	return c.TCPConn.Close()
}
