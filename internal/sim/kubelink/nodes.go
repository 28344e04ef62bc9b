package kubelink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel/evenkeel/internal/sim/simeks"
)

const (
	// instanceAnnotation marks the Nodes that the simulator made, which are the only ones that it touches.
	instanceAnnotation = "sim.evenkeel.dev/instance"
	kwokAnnotation     = "kwok.x-k8s.io/node"
)

// refuseRealNodes keeps the simulator out of a cluster on AWS that a tunnel has brought to loopback.
// Only a real kubelet reports a machine id.
func (l *Link) refuseRealNodes(ctx context.Context) error {
	nodes, err := l.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	for _, node := range nodes.Items {
		if strings.HasPrefix(node.Spec.ProviderID, "aws:") && node.Status.NodeInfo.MachineID != "" {
			return fmt.Errorf("node %s is a real machine (%s), and the simulator writes Nodes, RBAC and aws-auth: use a throwaway control plane with kwok", node.Name, node.Spec.ProviderID)
		}
	}
	return nil
}

func (l *Link) syncNodes(ctx context.Context, wanted []simeks.Node) (map[string]simeks.NodeState, error) {
	list, err := l.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	leftover := map[string]*corev1.Node{}
	for i, node := range list.Items {
		if id := node.Annotations[instanceAnnotation]; id != "" {
			leftover[id] = &list.Items[i]
		}
	}
	var errs []error
	states := map[string]simeks.NodeState{}
	for _, wish := range wanted {
		node := leftover[wish.InstanceID]
		delete(leftover, wish.InstanceID)
		state, err := l.syncNode(ctx, wish, node)
		if err != nil {
			errs = append(errs, fmt.Errorf("node %s: %w", wish.Name, err))
		}
		states[wish.InstanceID] = state
	}
	for id, node := range leftover {
		if err := l.remove(ctx, node); err != nil {
			errs = append(errs, fmt.Errorf("removing node %s: %w", node.Name, err))
		}
		delete(l.applied, id)
	}
	return states, errors.Join(errs...)
}

func (l *Link) syncNode(ctx context.Context, wish simeks.Node, node *corev1.Node) (state simeks.NodeState, err error) {
	before, registered := l.applied[wish.InstanceID]
	switch {
	case node == nil && registered:
		// A kubelet registers once. A Node that somebody deleted stays deleted.
		return simeks.NodeState{Drained: true}, nil
	case node == nil:
		if _, err = l.core.Nodes().Create(ctx, newNode(wish), metav1.CreateOptions{}); err == nil {
			l.applied[wish.InstanceID] = wish
		}
		return state, err
	}
	state.Ready = slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
	})
	if !reflect.DeepEqual(before, wish) {
		applyChanges(node, before, wish)
		if _, err := l.core.Nodes().Update(ctx, node, metav1.UpdateOptions{}); apierrors.IsConflict(err) {
			return state, nil
		} else if err != nil {
			return state, err
		}
		l.applied[wish.InstanceID] = wish
	}
	if wish.Drain {
		state.Drained, err = l.drain(ctx, node.Name)
	}
	return state, err
}

func newNode(wish simeks.Node) *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(wish.CPUs), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(wish.MemoryGiB)<<30, resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(110, resource.DecimalSI),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:        wish.Name,
			Annotations: map[string]string{instanceAnnotation: wish.InstanceID, kwokAnnotation: "fake"},
		},
		Spec:   corev1.NodeSpec{ProviderID: wish.ProviderID},
		Status: corev1.NodeStatus{Capacity: capacity, Allocatable: capacity},
	}
	applyChanges(node, simeks.Node{}, wish)
	return node
}

// applyChanges writes only what the model has changed, so that others' labels, taints and cordons stay.
func applyChanges(node *corev1.Node, before, after simeks.Node) {
	if node.Labels == nil {
		node.Labels = map[string]string{}
	}
	for key := range before.Labels {
		delete(node.Labels, key)
	}
	maps.Copy(node.Labels, after.Labels)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.ContainsFunc(slices.Concat(before.Taints, after.Taints), func(ours simeks.Taint) bool {
			return ours.Key == taint.Key && ours.KubernetesEffect() == string(taint.Effect)
		})
	})
	for _, taint := range after.Taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.KubernetesEffect())})
	}
	if before.Cordon != after.Cordon {
		node.Spec.Unschedulable = after.Cordon
	}
}

func (l *Link) podsOn(ctx context.Context, nodeName string) ([]corev1.Pod, error) {
	pods, err := l.core.Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + nodeName})
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return pods.Items, nil
}

// drain asks once for the eviction of each pod that should leave, and reports whether none is left.
func (l *Link) drain(ctx context.Context, nodeName string) (bool, error) {
	pods, err := l.podsOn(ctx, nodeName)
	if err != nil {
		return false, err
	}
	pods = slices.DeleteFunc(pods, staysBehind)
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		// A refusal, by a budget or not, shows as a pod that is still there when EKS's time runs out.
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace}}
		l.core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			MaxRetries(0).Body(eviction).Do(ctx)
	}
	return len(pods) == 0, nil
}

func staysBehind(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror || owner != nil && owner.Kind == "DaemonSet" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// remove deletes the Node of an instance that has ended, and the pods that died with it.
// Kubernetes would collect those itself, a minute later.
func (l *Link) remove(ctx context.Context, node *corev1.Node) error {
	if err := l.core.Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	pods, err := l.podsOn(ctx, node.Name)
	for _, pod := range pods {
		if deleteErr := l.core.Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)); !apierrors.IsNotFound(deleteErr) {
			err = errors.Join(err, deleteErr)
		}
	}
	return err
}
