package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/kube"
	"github.com/evenkeel/evenkeel/internal/sim/ekswire"
	"github.com/evenkeel/evenkeel/internal/sim/kubelink"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
	"github.com/evenkeel/evenkeel/internal/sim/wire"
)

type simEKSOptions struct{ kubeconfig, webhookListen string }

func init() { simExtensions = append(simExtensions, declareSimEKS) }

func declareSimEKS(command *cobra.Command) simExtension {
	var options simEKSOptions
	command.Flags().StringVar(&options.kubeconfig, "kubeconfig", "", "put this throwaway API server behind the EKS clusters, and register the instances there as Nodes for kwok")
	command.Flags().StringVar(&options.webhookListen, "webhook-listen", "", "loopback host:port for that server's authentication webhook (default: a free port)")
	command.Long += `

The EKS cluster prod:
  general     a managed node group, pinned to version 1 of the template prod-nodes; there is a version 2
  system      a managed node group that is up to date
  prod-batch  a self-managed group on version 1; version 2 is good, version 3 never joins

Without --kubeconfig, the cluster's API server holds the aws-auth ConfigMap and nothing else.`
	command.Example += "\n  evenkeel sim --kubeconfig kwok.kubeconfig --webhook-listen 127.0.0.1:4567"
	return func(ctx context.Context, server *wire.Server) (simAddition, error) {
		return options.extend(ctx, server, command.ErrOrStderr())
	}
}

func (o simEKSOptions) extend(ctx context.Context, server *wire.Server, log io.Writer) (simAddition, error) {
	if o.kubeconfig == "" && o.webhookListen != "" {
		return simAddition{}, usageError{errors.New("--webhook-listen needs --kubeconfig")}
	}
	service := ekswire.Mount(server, simeks.Options{})
	if o.kubeconfig != "" {
		return o.link(ctx, service, log)
	}
	standIn, err := ekswire.NewKubernetes(server.World, service)
	if err != nil {
		return simAddition{}, err
	}
	listener, err := standIn.Listen()
	if err != nil {
		return simAddition{}, err
	}
	if err := service.AddSample(); err != nil {
		return simAddition{}, errors.Join(err, listener.Close())
	}
	return simAddition{Close: listener.Close}, nil
}

func (o simEKSOptions) link(ctx context.Context, service *simeks.Service, log io.Writer) (simAddition, error) {
	address, err := wire.LoopbackAddress(o.webhookListen)
	if err != nil {
		return simAddition{}, usageError{fmt.Errorf("--webhook-listen: %w", err)}
	}
	cluster, err := kube.Connect(ctx, kube.Source{Kubeconfig: o.kubeconfig})
	if err != nil {
		return simAddition{}, err
	}
	if err := service.AddSample(); err != nil {
		return simAddition{}, err
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return simAddition{}, fmt.Errorf("starting the authentication webhook: %w", err)
	}
	link, err := kubelink.Connect(ctx, service, "", cluster.Config)
	if err != nil {
		return simAddition{}, errors.Join(err, socket.Close())
	}
	return simAddition{Environment: []string{"EVENKEEL_SIM_WEBHOOK=http://" + socket.Addr().String()}, Close: link.Start(socket, log)}, nil
}
