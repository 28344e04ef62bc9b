package podplan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel/evenkeel/internal/workload"
)

const (
	recordAnnotation = "evenkeel/mark"
	recordVersion    = 1
	outdatedTaint    = "evenkeel/outdated"
	shieldAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// record is the note on a Node of what a roll changed there. It is written in the same request as the changes,
// so any later roll can undo exactly those.
type record struct {
	Version int           `json:"version"`
	Mark    workload.Mark `json:"mark"`
	// Each of these is set only if the Node was not that way already.
	Cordoned bool `json:"cordoned,omitempty"`
	Excluded bool `json:"excluded,omitempty"`
	Shielded bool `json:"shielded,omitempty"`
	// ShieldWas is the owner's value of the autoscaler's annotation, where ours replaced one.
	ShieldWas *string `json:"shieldWas,omitempty"`
	// Debts are what the workloads that were moved off the Node are still owed. It stays until they are paid, so a kill loses none.
	Debts []debt `json:"debts,omitempty"`
}

// debt is the last move of one workload's pods off a Node. It is written before they are asked to go.
type debt struct {
	Workload Key `json:"workload"`
	// Ready is how many pods must be ready again, and Pods how many there were.
	Ready int `json:"ready"`
	Pods  int `json:"pods"`
	// Moved counts the ready pods that went. Turn orders a workload's moves across the cluster.
	Moved     int      `json:"moved,omitempty"`
	Turn      int      `json:"turn"`
	Revisions []string `json:"revisions,omitempty"`
	Restart   restart  `json:"restart,omitzero"`
}

// restart is the restart of a Deployment that takes the place of an eviction.
type restart struct {
	// At is our value of the pod template's annotation, and Was the value before it.
	At  string `json:"at"`
	Was string `json:"was,omitempty"`
	// GivenUp says what kept the extra pod from starting.
	GivenUp string `json:"givenUp,omitempty"`
}

func (r record) debtTo(key Key) debt {
	if at := slices.IndexFunc(r.Debts, func(d debt) bool { return d.Workload == key }); at >= 0 {
		return r.Debts[at]
	}
	return debt{}
}

// Edit returns a changed copy of a Node. It changes only the cordon, the taints, MarkAnnotations and MarkLabels.
type Edit func(*corev1.Node) (*corev1.Node, error)

// MarkAnnotations and MarkLabels are the keys that an Edit may set or remove.
var (
	MarkAnnotations = []string{recordAnnotation, shieldAnnotation}
	MarkLabels      = []string{corev1.LabelNodeExcludeBalancers}
)

// ErrNotDraining is the answer of a drain's Edit to a Node that was uncordoned since the look.
var ErrNotDraining = errors.New("the node is no longer draining")

func readRecord(node *corev1.Node) (record, error) {
	var made record
	text, found := node.Annotations[recordAnnotation]
	if !found {
		return made, nil
	}
	err := json.Unmarshal([]byte(text), &made)
	switch {
	case made.Version > recordVersion:
		return made, fmt.Errorf("node %s was marked by a newer evenkeel: upgrade this one", node.Name)
	case err != nil, made.Version < 1, !slices.Contains([]workload.Mark{workload.Shielded, workload.Tainted, workload.Draining}, made.Mark):
		return made, fmt.Errorf("node %s has an annotation %s that evenkeel did not write: remove it", node.Name, recordAnnotation)
	}
	return made, nil
}

// markOn is the mark that is in force. A Node that somebody has uncordoned is no longer draining.
func (r record) markOn(node *corev1.Node) workload.Mark {
	if r.Mark == workload.Draining && !node.Spec.Unschedulable || r.Mark == workload.Unmarked && hasTaint(node, outdatedTaint) {
		return workload.Tainted
	}
	return r.Mark
}

// Marking leaves a Node as its owner had it, plus this mark. A drain that is marked again keeps what it has done,
// and one that is called off keeps its debts for as long as the Node is tainted.
func Marking(mark workload.Mark) Edit {
	return func(original *corev1.Node) (*corev1.Node, error) {
		before, err := readRecord(original)
		if err != nil {
			return nil, err
		}
		node := original.DeepCopy()
		before.undo(node)
		if mark == workload.Unmarked {
			return node, nil
		}
		made := apply(node, mark)
		if mark != workload.Shielded {
			made.Debts = before.Debts
		}
		if mark == workload.Draining && before.Excluded {
			made.exclude(node)
		}
		return node, made.writeTo(node)
	}
}

// draining adds debts to a draining Node's record, and may take the Node out of load balancers.
func draining(debts []debt, exclude bool) Edit {
	return func(original *corev1.Node) (*corev1.Node, error) {
		made, err := readRecord(original)
		if err != nil {
			return nil, err
		}
		if made.markOn(original) != workload.Draining {
			return nil, ErrNotDraining
		}
		node := original.DeepCopy()
		for _, newer := range debts {
			made.Debts = append(slices.DeleteFunc(made.Debts, func(d debt) bool { return d.Workload == newer.Workload }), newer)
		}
		if exclude {
			made.exclude(node)
		}
		return node, made.writeTo(node)
	}
}

func (r *record) exclude(node *corev1.Node) {
	if !isExcluded(node) {
		r.Excluded = true
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, "true")
	}
}

func isExcluded(node *corev1.Node) bool {
	return metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers)
}

func (r record) writeTo(node *corev1.Node) error {
	text, err := json.Marshal(r)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, recordAnnotation, string(text))
	return err
}

// undo restores each setting that still holds what we wrote.
func (r record) undo(node *corev1.Node) {
	delete(node.Annotations, recordAnnotation)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == outdatedTaint })
	if r.Cordoned {
		node.Spec.Unschedulable = false
	}
	if r.Excluded && node.Labels[corev1.LabelNodeExcludeBalancers] == "true" {
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	}
	if r.Shielded && node.Annotations[shieldAnnotation] == "true" {
		delete(node.Annotations, shieldAnnotation)
		if r.ShieldWas != nil {
			node.Annotations[shieldAnnotation] = *r.ShieldWas
		}
	}
}

func apply(node *corev1.Node, mark workload.Mark) record {
	made := record{Version: recordVersion, Mark: mark}
	if mark == workload.Shielded {
		if was, set := node.Annotations[shieldAnnotation]; was != "true" {
			made.Shielded = true
			if set {
				made.ShieldWas = &was
			}
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, shieldAnnotation, "true")
		}
		return made
	}
	// A hard taint would leave pods with nowhere to go whenever the new nodes are full.
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: outdatedTaint, Effect: corev1.TaintEffectPreferNoSchedule})
	if mark == workload.Draining {
		made.Cordoned, node.Spec.Unschedulable = !node.Spec.Unschedulable, true
	}
	return made
}
