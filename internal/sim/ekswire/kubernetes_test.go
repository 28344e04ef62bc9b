package ekswire_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/ekstest"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

func (r rig) core(signer aws.Config) coreclient.CoreV1Interface {
	return coreclient.NewForConfigOrDie(&rest.Config{Host: *r.cluster().Endpoint, BearerToken: r.token(signer, "prod"), Transport: r.Kubernetes})
}

func (r rig) reason(err error, want metav1.StatusReason) {
	r.Helper()
	if got := apierrors.ReasonForError(err); got != want || want == "" && err != nil {
		r.Errorf("got %v, want the reason %q", err, want)
	}
}

func TestTheStandInComparesAndSwaps(t *testing.T) {
	simulate(t, simeks.Readings{}, func(r rig) {
		r.Cluster("prod", simeks.ModeBoth)
		core := r.core(r.aws.Config())
		configMaps := core.ConfigMaps("kube-system")
		create := func(object *corev1.ConfigMap) (*corev1.ConfigMap, error) {
			return configMaps.Create(r.Context(), object, metav1.CreateOptions{})
		}
		update := func(object *corev1.ConfigMap) (*corev1.ConfigMap, error) {
			return configMaps.Update(r.Context(), object, metav1.UpdateOptions{})
		}
		r.reason(errOf(configMaps.Get(r.Context(), "aws-auth", metav1.GetOptions{})), metav1.StatusReasonNotFound)
		first := must(create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "aws-auth", Labels: map[string]string{"a": "b"}}}))
		r.reason(errOf(create(first)), metav1.StatusReasonAlreadyExists)
		first.Data = map[string]string{"mapRoles": "[]"}
		second := must(update(first))
		r.equal([]any{second.UID, second.Labels, second.Data}, []any{first.UID, first.Labels, first.Data})
		r.reason(errOf(update(first)), metav1.StatusReasonConflict)

		second.Data["mapRoles"] = strings.Repeat("#", 1<<20+1)
		r.reason(errOf(update(second)), metav1.StatusReasonInvalid)
		r.aws.SetFaults(sim.Faults{LoseReplies: 1})
		second.Data["mapRoles"] = "# written"
		r.equal([]any{errOf(update(second)) != nil, must(r.AWSAuth("prod")).Data}, []any{true, second.Data})

		if _, err := core.Nodes().List(r.Context(), metav1.ListOptions{}); err == nil || !strings.Contains(err.Error(), "models only get, create and update") {
			r.Errorf("a list of nodes gave %v", err)
		}
	})
}

func TestTheStandInChecksRights(t *testing.T) {
	simulate(t, simeks.Readings{}, func(r rig) {
		r.Must(r.AddSample())
		viewer := r.Role("viewer")
		check := func(role string, read, write metav1.StatusReason) {
			r.Helper()
			time.Sleep(3 * time.Second)
			configMaps := r.core(r.ConfigFor(role)).ConfigMaps("kube-system")
			r.reason(errOf(configMaps.Get(r.Context(), "aws-auth", metav1.GetOptions{})), read)
			r.reason(errOf(configMaps.Update(r.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "aws-auth"}}, metav1.UpdateOptions{})), write)
		}
		check(viewer, metav1.StatusReasonUnauthorized, metav1.StatusReasonUnauthorized)
		must(r.CreateAccessEntry(simeks.CreateAccessEntry{ClusterName: "prod", PrincipalARN: viewer}))
		check(viewer, metav1.StatusReasonForbidden, metav1.StatusReasonForbidden)
		must(r.AssociateAccessPolicy(simeks.AssociateAccessPolicy{ClusterName: "prod", PrincipalARN: viewer, PolicyARN: simeks.PolicyARN(simeks.ViewPolicy), Scope: simeks.Scope{Type: "cluster"}}))
		check(viewer, "", metav1.StatusReasonForbidden)
		// The administrator's write empties aws-auth, and so locks the administrator out.
		check(r.Role("admin"), "", "")
		check(r.Role("admin"), metav1.StatusReasonUnauthorized, metav1.StatusReasonUnauthorized)
	})
}

func TestTheStandInServesTLSUnderTheClustersCA(t *testing.T) {
	aws := simtest.New(t, sim.Options{})
	r := rig{T: t, EKS: ekstest.Sample(t, aws, simeks.Options{})}
	r.Listen(t)
	cluster := must(r.DescribeCluster("prod"))
	core := coreclient.NewForConfigOrDie(&rest.Config{
		Host: cluster.Endpoint, BearerToken: r.token(aws.Config(), "prod"), TLSClientConfig: rest.TLSClientConfig{CAData: cluster.CertificateAuthority.Data},
	})
	r.equal(must(core.ConfigMaps("kube-system").Get(t.Context(), "aws-auth", metav1.GetOptions{})).Data, must(r.AWSAuth("prod")).Data)
}
