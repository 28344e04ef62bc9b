// Package kubelink ties the simulator to a real Kubernetes API server. It plays the parts of
// EKS that act there: the kubelets' registration, the drains of a managed update, the
// authenticator, the access policies and the second writer of aws-auth. kwok plays the kubelets' remaining part.
package kubelink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/evenkeel/evenkeel/internal/sim/authn"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
)

const (
	// UserAgent marks the link's requests, so that a test can tell them from the product's.
	UserAgent      = "evenkeel-sim"
	syncInterval   = 200 * time.Millisecond
	requestTimeout = 30 * time.Second
	awsAuthName    = "aws-auth"
)

// Link keeps one API server in step with the simulator.
type Link struct {
	service *simeks.Service
	core    coreclient.CoreV1Interface
	rbac    rbacclient.RbacV1Interface
	// applied is what was last written to each Node, by instance id.
	applied map[string]simeks.Node
	bound   map[binding]bool
	// awsAuthMu keeps an older reading of aws-auth from reaching the model after the webhook's newer one.
	awsAuthMu sync.Mutex
}

// LoadKubeconfig reads the current context of one file, and nothing from the environment.
func LoadKubeconfig(path string) (*rest.Config, error) {
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig %s: %w", path, err)
	}
	return config, nil
}

// Connect puts the server behind one cluster or, for "", behind all, and brings it in step once.
// The credentials must be an administrator's that do not pass through the webhook.
func Connect(ctx context.Context, service *simeks.Service, cluster string, config *rest.Config) (*Link, error) {
	if server, _, err := rest.DefaultServerUrlFor(config); err != nil || server.Hostname() != "localhost" && !net.ParseIP(server.Hostname()).IsLoopback() {
		return nil, fmt.Errorf("the simulator writes Nodes, RBAC and aws-auth, so it links only to a throwaway API server on loopback, not to %q", config.Host)
	}
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter, config.UserAgent, config.Timeout = -1, nil, UserAgent, requestTimeout
	core, coreErr := coreclient.NewForConfig(config)
	rbac, rbacErr := rbacclient.NewForConfig(config)
	if err := cmp.Or(coreErr, rbacErr, rest.LoadTLSFiles(config)); err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	link := &Link{service: service, core: core, rbac: rbac, applied: map[string]simeks.Node{}, bound: map[binding]bool{}}
	if err := link.refuseRealNodes(ctx); err != nil {
		return nil, fmt.Errorf("linking to %s: %w", config.Host, err)
	}
	service.Link(cluster, simeks.APIServer{Endpoint: config.Host, CA: config.CAData})
	if err := link.sync(ctx); err != nil {
		return nil, fmt.Errorf("linking to %s: %w", config.Host, err)
	}
	return link, nil
}

// Start runs the link, and serves its webhook on a socket, until stop is called.
func (l *Link) Start(webhook net.Listener, log io.Writer) (stop func() error) {
	server := &http.Server{Handler: l, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(webhook) }() // It ends only through Close.
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		l.Run(ctx, log)
	}()
	return func() error {
		cancel()
		<-stopped
		// The instances end with the simulator. A server that is already gone needs no tidying.
		if _, err := l.syncNodes(context.Background(), nil); err != nil {
			fmt.Fprintln(log, "The simulator's Nodes were not removed:", err)
		}
		return server.Close()
	}
}

// Run keeps the server in step until ctx ends. It outlasts an outage, and writes each new trouble to log.
func (l *Link) Run(ctx context.Context, log io.Writer) {
	ticker := time.NewTicker(syncInterval)
	defer ticker.Stop()
	var last string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var trouble string
		if err := l.sync(ctx); err != nil && ctx.Err() == nil {
			trouble = err.Error()
		}
		if trouble != "" && trouble != last {
			fmt.Fprintln(log, "The Kubernetes link will try again:", trouble)
		}
		last = trouble
	}
}

func (l *Link) sync(ctx context.Context) error {
	wishes := l.service.Wishes()
	var observation simeks.Observation
	editErr := l.syncAWSAuth(ctx, wishes.RoleEdits)
	if editErr == nil {
		observation.EditsMade = len(wishes.RoleEdits)
	}
	var nodesErr error
	observation.Nodes, nodesErr = l.syncNodes(ctx, wishes.Nodes)
	l.service.Observe(observation)
	return errors.Join(editErr, nodesErr, l.syncBindings(ctx, wishes.Permissions))
}

// syncAWSAuth makes EKS's edits, if there are any, and shows the model the result.
func (l *Link) syncAWSAuth(ctx context.Context, edits []authn.RoleEdit) error {
	l.awsAuthMu.Lock()
	defer l.awsAuthMu.Unlock()
	configMaps := l.core.ConfigMaps(metav1.NamespaceSystem)
	current, err := configMaps.Get(ctx, awsAuthName, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		current, err = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: awsAuthName}}, nil
	}
	if err != nil {
		return fmt.Errorf("reading aws-auth: %w", err)
	}
	roles := current.Data["mapRoles"]
	for _, edit := range edits {
		roles = edit.Apply(roles)
	}
	if roles != current.Data["mapRoles"] {
		if current.Data == nil {
			current.Data = map[string]string{}
		}
		current.Data["mapRoles"] = roles
		if missing {
			_, err = configMaps.Create(ctx, current, metav1.CreateOptions{})
		} else {
			_, err = configMaps.Update(ctx, current, metav1.UpdateOptions{})
		}
		if err != nil {
			return fmt.Errorf("writing aws-auth: %w", err)
		}
	}
	l.service.ObserveAWSAuth(current.Data)
	return nil
}
