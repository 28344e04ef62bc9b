package asg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"golang.org/x/sync/errgroup"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
)

// balancer is a target group, by ARN, or a classic load balancer, by name.
type balancer struct {
	id      string
	classic bool
}

func (b balancer) name() string {
	_, path, _ := strings.Cut(b.id, ":targetgroup/")
	name, _, _ := strings.Cut(path, "/")
	return cmp.Or(name, b.id)
}

func (b balancer) goesBy(name string) bool { return name == b.id || name == b.name() }

func (b balancer) String() string {
	if b.classic {
		return "load balancer " + b.id
	}
	return "target group " + b.name()
}

// balancersOf merges the three lists in which a group may name its attachments.
func balancersOf(described *types.AutoScalingGroup) (balancers []balancer) {
	add := func(b balancer) {
		if !slices.Contains(balancers, b) {
			balancers = append(balancers, b)
		}
	}
	for _, arn := range described.TargetGroupARNs {
		add(balancer{id: arn})
	}
	for _, name := range described.LoadBalancerNames {
		add(balancer{id: name, classic: true})
	}
	for _, source := range described.TrafficSources {
		if kind := aws.ToString(source.Type); kind == "elb" || kind == "elbv2" {
			add(balancer{id: aws.ToString(source.Identifier), classic: kind == "elb"})
		}
	}
	return balancers
}

// traffic is what sends requests to a group.
type traffic struct {
	balancers []balancerHealth
	// repeated means that they are the views of the look before.
	repeated bool
	// lattice has the ARNs of VPC Lattice target groups, which are not read.
	lattice       []string
	checksLattice bool
}

// balancerHealth is one balancer's view. That of an ignored one is empty.
type balancerHealth struct {
	balancer
	// faults has an entry for each registered instance, which is empty if it is healthy.
	faults map[string]string
	// void says why no target can ever be healthy. Being registered is then all that is asked.
	void string
	// failing counts the instances in service that it has a firm word against, among those that it was asked about.
	failing, asked int
}

// stillHolds reports whether the views may stand for one more look: they are of these balancers, and call every instance in service healthy.
func (t traffic) stillHolds(balancers []balancer, group *rollout.Group) bool {
	return !t.repeated && slices.EqualFunc(t.balancers, balancers, func(view balancerHealth, b balancer) bool {
		return view.balancer == b && !slices.ContainsFunc(group.Instances, func(instance rollout.Instance) bool {
			fault, registered := view.faults[instance.ID]
			return view.faults != nil && instance.Phase == rollout.InService && (!registered || fault != "")
		})
	})
}

func (g *Group) readBalancers(ctx context.Context, balancers []balancer) ([]balancerHealth, error) {
	views := make([]balancerHealth, len(balancers))
	reads, ctx := errgroup.WithContext(ctx)
	for i, b := range balancers {
		read := g.targetGroupHealth
		if b.classic {
			read = g.classicHealth
		}
		reads.Go(func() (err error) {
			if !slices.ContainsFunc(g.IgnoreBalancers, b.goesBy) {
				views[i], err = read(ctx, b.id)
			}
			views[i].balancer = b
			return awsapi.Explain(err)
		})
	}
	return views, reads.Wait()
}

func (g *Group) addBalancerHealth(ctx context.Context, described *types.AutoScalingGroup, group *rollout.Group, lull bool) (err error) {
	balancers, views := balancersOf(described), g.traffic.balancers
	repeats := lull && g.traffic.stillHolds(balancers, group)
	if g.traffic = (traffic{}); !repeats {
		if views, err = g.readBalancers(ctx, balancers); err != nil {
			return err
		}
	}
	for i := range views {
		if views[i].faults != nil {
			views[i].judge(group)
		}
	}
	g.traffic = traffic{balancers: views, repeated: repeats, checksLattice: checks(described, "VPC_LATTICE")}
	for _, source := range described.TrafficSources {
		if aws.ToString(source.Type) == "vpc-lattice" {
			g.traffic.lattice = append(g.traffic.lattice, aws.ToString(source.Identifier))
		}
	}
	return nil
}

func (b *balancerHealth) judge(group *rollout.Group) {
	name := b.String()
	b.failing, b.asked = 0, 0
	if b.void == "" {
		group.Vetting = append(group.Vetting, name)
	}
	for i := range group.Instances {
		instance := &group.Instances[i]
		if instance.Phase != rollout.InService {
			continue
		}
		b.asked++
		fault, registered := b.faults[instance.ID]
		if !registered {
			fault = "not registered"
		}
		if fault == "" {
			instance.Vouched = instance.Vouched || b.void == ""
			continue
		}
		instance.Unhealthy = cmp.Or(instance.Unhealthy, fault+" in "+name)
		if registered && !strings.HasPrefix(fault, string(elbv2types.TargetHealthStateEnumInitial)) {
			b.failing++
		}
	}
}

func (g *Group) targetGroupHealth(ctx context.Context, arn string) (balancerHealth, error) {
	reply, err := g.session.ELBv2.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &arn})
	if err != nil {
		return balancerHealth{}, err
	}
	targets := slices.DeleteFunc(reply.TargetHealthDescriptions, func(t elbv2types.TargetHealthDescription) bool {
		return t.Target == nil || t.TargetHealth == nil
	})
	// A target may also be unused because its zone is not enabled. Beside targets that are in use, that is a fault.
	inUse := slices.ContainsFunc(targets, func(t elbv2types.TargetHealthDescription) bool {
		return t.TargetHealth.State == elbv2types.TargetHealthStateEnumHealthy || t.TargetHealth.State == elbv2types.TargetHealthStateEnumUnhealthy
	})
	view := balancerHealth{faults: make(map[string]string, len(targets))}
	for _, target := range targets {
		id, health, fault := aws.ToString(target.Target.Id), target.TargetHealth, ""
		switch {
		case health.State == elbv2types.TargetHealthStateEnumHealthy:
		case health.Reason == elbv2types.TargetHealthReasonEnumHealthCheckDisabled:
			view.void = "its health checks are off"
		case health.Reason == elbv2types.TargetHealthReasonEnumNotInUse && !inUse:
			view.void = "no load balancer uses it"
		default:
			fault = fmt.Sprintf("%s (%s)", health.State, cmp.Or(aws.ToString(health.Description), string(health.Reason)))
		}
		// An instance can be registered on several ports.
		view.faults[id] = cmp.Or(view.faults[id], fault)
	}
	return view, nil
}

func (g *Group) classicHealth(ctx context.Context, name string) (balancerHealth, error) {
	reply, err := g.session.ELB.DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: &name})
	if err != nil {
		return balancerHealth{}, err
	}
	view := balancerHealth{faults: make(map[string]string, len(reply.InstanceStates))}
	for _, instance := range reply.InstanceStates {
		state, description, fault := aws.ToString(instance.State), aws.ToString(instance.Description), ""
		// Only the description tells that an instance in service is being drained.
		if state != "InService" || strings.Contains(description, "deregistration") {
			fault = fmt.Sprintf("%s (%s)", state, description)
		}
		view.faults[aws.ToString(instance.InstanceId)] = fault
	}
	return view, nil
}
