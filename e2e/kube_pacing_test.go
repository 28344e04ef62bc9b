package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel/evenkeel/e2e/internal/controlplane"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

func TestKubeWorkloadsWithNoBudgetStayUpThroughAKill(t *testing.T) {
	f := newKubeFleet(t, controlplane.Shared(t), 3, kubeTagged)
	f.loginThroughEKS()
	pair := kubeApp{name: "pair", replicas: 2, startTakes: "1s"}
	web := kubeApp{name: "web", replicas: 8, startTakes: "1s"}
	db := kubeApp{name: "db", kind: "StatefulSet", replicas: 3, startTakes: "1s", stopTakes: "500ms"}
	for _, app := range []kubeApp{pair, web, db} {
		f.deploy(app)
	}
	watcher := f.watch()
	f.run("roll", "--surge=3").until("a member was down", func() bool { return watcher.lowestOf("db") < 3 }).kill()
	f.run("roll").exits(0, "were not checked", "workloads.yaml")
	f.wantLowest(watcher, pair, 1)
	f.wantLowest(watcher, web, 6)
	f.wantLowest(watcher, db, 2)
	f.wantFinished(simtest.NewImage)
}

func TestKubeSingleReplicasAreRestartedThroughAKill(t *testing.T) {
	f := newKubeFleet(t, controlplane.Shared(t), 1, kubeTagged)
	f.loginThroughEKS()
	f.grant("workloads.yaml", "restart.yaml")
	plain, budgeted := kubeApp{name: "cart", replicas: 1, startTakes: "7s"}, kubeApp{name: "login", replicas: 1, startTakes: "7s"}
	member := kubeApp{name: "db", kind: "StatefulSet", replicas: 1}
	// The pods take longer to start than the killed run's lease takes to lapse.
	f.apply(budgeted.manifest())
	for _, app := range []kubeApp{plain, budgeted, member} {
		f.deploy(app)
	}
	f.protect("login", "login", "minAvailable: 1")
	watcher := f.watch()
	f.run("roll").untilItSays("as it is a StatefulSet: shop/db").until("a restart had begun", func() bool { return len(f.pods("cart")) > 1 }).kill()
	f.run("roll").exits(0)
	f.wantLowest(watcher, plain, 1)
	f.wantLowest(watcher, budgeted, 1)
	f.wantLowest(watcher, member, 0)
	if sets := strings.Fields(f.kubectl("get", "replicasets", "--selector=app=cart", "--output=name")); len(sets) != 2 {
		t.Errorf("one restart should leave two ReplicaSets, and there are %v", sets)
	}
	f.wantFinished(simtest.NewImage)
}

func TestKubeAQuotaAgainstTheExtraPodIsNoFailure(t *testing.T) {
	f := newKubeFleet(t, controlplane.Shared(t), 1)
	f.grant("workloads.yaml", "restart.yaml")
	cart := kubeApp{name: "cart", replicas: 1}
	f.deploy(cart)
	limit := func(name, scopes string) {
		f.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: ` + name + `}, spec: {hard: {pods: "1"}, scopes: [` + scopes + `]}}`)
		f.await("the quota to be counted", func() bool { return f.kubectl("get", "quota", name, "--output=jsonpath={.status.used.pods}") == "1" })
	}
	limit("plain", "")
	f.roll("--dry-run").exits(0, "will be interrupted", "quota plain has no room for a second pod: shop/cart")
	// One with scopes shows only when it refuses the pod.
	f.kubectl("delete", "quota", "plain")
	limit("scoped", "NotTerminating")
	watcher := f.watch()
	f.roll().exits(0, "shop/cart is interrupted", "exceeded quota")
	f.wantLowest(watcher, cart, 0)
	f.wantFinished(simtest.NewImage)
}

func TestKubeWorkThatMustNotBeInterrupted(t *testing.T) {
	f := newKubeFleet(t, controlplane.Shared(t), 1)
	f.deploy(kubeApp{name: "game", replicas: 2, startTakes: "500ms", annotations: `karpenter.sh/do-not-disrupt: "true"`})
	f.deploy(kubeApp{name: "cache", replicas: 2, startTakes: "500ms", annotations: `cluster-autoscaler.kubernetes.io/safe-to-evict: "false"`})
	f.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: report}, spec: {backoffLimit: 0,
  template: {metadata: {labels: {app: report}}, spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}`)
	var job []corev1.Pod
	f.await("the Job to run", func() bool {
		job = f.pods("report")
		return len(job) == 1 && kubeServes(&job[0])
	})
	watcher := f.watch()
	f.roll("--drain-timeout=2s").exits(1, "moved one at a time: shop/cache, shop/game", "pod shop/"+job[0].Name+" runs to completion")
	f.wantAlive(job[0])

	run := f.roll().untilItSays("runs to completion").until("only the Job was left", func() bool {
		return !slices.ContainsFunc(append(f.pods("game"), f.pods("cache")...), func(pod corev1.Pod) bool {
			return pod.Spec.NodeName == job[0].Spec.NodeName || !kubeServes(&pod)
		})
	})
	if fewest := watcher.fewestInAll(); fewest != 4 {
		t.Errorf("%d of the five pods served at the worst moment", fewest)
	}
	f.kubectl("patch", "pod", job[0].Name, "--subresource=status", `--patch={"status":{"phase":"Succeeded"}}`)
	run.exits(0)
	f.kubectl("wait", "job/report", "--for=condition=Complete", "--timeout=2m")
	f.wantFinished(simtest.NewImage)
}

func TestKubeMarksHoldSteadyWhileNodesWait(t *testing.T) {
	f := newKubeFleet(t, controlplane.Shared(t), 3)
	f.deploy(kubeApp{name: "web", replicas: 3, spec: kubeApart("web")})
	f.protect("web", "web", "maxUnavailable: 0")
	run := f.roll("--surge=1").untilItSays("is held by budget")
	run.untilItHasLooked(f, 2)
	began := time.Now()
	run.untilItHasLooked(f, 14)
	for _, request := range f.plane.Requests(t, began) {
		if request.Verb != "list" {
			t.Errorf("while it waited, evenkeel sent %+v", request)
		}
	}
	if told := strings.Count(run.String(), "is held by budget"); told != 1 {
		t.Errorf("the wait was reported %d times", told)
	}
	f.kubectl("delete", "pdb", "web")
	run.exits(0)
	f.wantFinished(simtest.NewImage)
}

// kubeApart keeps each of an app's pods on a Node of its own.
func kubeApart(app string) string {
	return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: " + app + "}}}]}}"
}

func TestKubeTheNextRunWaitsForWhatAStoppedRollMoved(t *testing.T) {
	f := newKubeFleet(t, controlplane.Shared(t), 1)
	// A ReplicaSet keeps its pods when its template changes, and no scheduler takes up the ones that it makes next.
	web := kubeApp{name: "web", kind: "ReplicaSet", replicas: 3}
	f.deploy(web)
	unschedulable := web
	unschedulable.spec = "schedulerName: none"
	f.apply(unschedulable.manifest())
	watcher, old := f.watch(), f.nodes()[0].Name
	f.roll("--ready-timeout=4s").exits(1, "shop/web did not come back")
	f.wantMarks(old+" record", old+" taint")

	f.apply(web.manifest())
	f.roll("--ready-timeout=4s").exits(1, "shop/web did not come back")

	f.kubectl("delete", "pods", "--field-selector=status.phase=Pending")
	f.roll().exits(0)
	f.wantLowest(watcher, web, 2)
	f.wantFinished(simtest.NewImage)
}

func TestKubeASpreadConstraintDoesNotWaitForTheNodeThatItCounts(t *testing.T) {
	f := newKubeFleet(t, controlplane.Shared(t), 2)
	spread := func(name string, replicas int, taints string) kubeApp {
		app := kubeApp{name: name, replicas: replicas, spec: "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, " +
			"whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: " + taints + ", labelSelector: {matchLabels: {app: " + name + "}}}]"}
		f.deploy(app)
		return app
	}
	// With three pods to a node, a constraint that counts cordoned nodes may need two down at once.
	web, dense := spread("web", 4, "Ignore"), spread("dense", 6, "Honor")
	watcher := f.watch()
	f.roll("--surge=1", "--ready-timeout=30s").exits(0)
	f.wantLowest(watcher, web, 3)
	f.wantLowest(watcher, dense, 5)
	f.wantFinished(simtest.NewImage)
}
