package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/aws/await"
	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
)

// Result is how a roll ended.
type Result struct {
	Cluster   string `json:"cluster"`
	NodeGroup string `json:"nodeGroup"`
	// UpdateID is empty if no update was sent.
	UpdateID        string `json:"updateId,omitempty"`
	TemplateVersion int64  `json:"launchTemplateVersion,omitempty"`
	Instances       int    `json:"instances"`
	Replaced        int    `json:"replaced"`
	// Version and ReleaseVersion are what the group runs after an update.
	Version        string `json:"version,omitempty"`
	ReleaseVersion string `json:"releaseVersion,omitempty"`
	// WorkloadsChecked means that what ran on the old nodes was seen to be ready again.
	WorkloadsChecked bool    `json:"workloadsChecked"`
	Seconds          float64 `json:"seconds,omitempty"`
}

// Roll brings the group's nodes to the target with at most one update. It checks that they run it, and that their
// workloads have come back. The target's only alias may be for the template version.
func (c *Client) Roll(ctx context.Context, ref nodeplan.Ref, target nodeplan.Target, options Options) (Result, error) {
	ctx, options = c.logging(ctx, ref, options)
	return c.roll(ctx, ref, target, options)
}

func (c *Client) roll(ctx context.Context, ref nodeplan.Ref, target nodeplan.Target, options Options) (Result, error) {
	result := Result{Cluster: ref.Cluster, NodeGroup: ref.Name}
	started := time.Now()
	before, err := c.Look(ctx, ref, "")
	if err != nil {
		return result, err
	}
	var request *nodeplan.VersionRequest
	after := before
	watch := &watch{client: c, options: options}
	if before.Status == nodeplan.Updating || len(before.Owed()) > 0 {
		// An earlier run may have begun this update or left workloads away, and nobody else will look at what becomes of the workloads.
		watch.begin(ctx, before)
	}
	result.UpdateID, err = c.send(ctx, ref, target, options, func(idle nodeplan.Snapshot) (*ekstypes.Update, error) {
		plan, err := idle.Plan(target)
		if after, request = idle, plan.Request; err != nil || request == nil {
			return nil, err
		}
		watch.begin(ctx, idle)
		reply, err := c.aws.EKS.UpdateNodegroupVersion(ctx, &eks.UpdateNodegroupVersionInput{
			ClusterName: &ref.Cluster, NodegroupName: &ref.Name, Force: request.Force,
			LaunchTemplate: templateFor(request.TemplateID, request.TemplateVersion),
			Version:        optional.Of(request.Version), ReleaseVersion: optional.Of(request.ReleaseVersion),
		})
		if err != nil {
			return nil, awsapi.Explain(err)
		}
		options.info(fmt.Sprintf("%s (update %s)", plan.Summary, aws.ToString(optional.Value(reply.Update).Id)))
		return reply.Update, nil
	})
	if err == nil && request != nil {
		if after, err = c.verify(ctx, ref, *request, options); err != nil && ctx.Err() == nil {
			err = fmt.Errorf("EKS calls update %s successful, but %w", result.UpdateID, err)
		}
	}
	if err == nil {
		result.TemplateVersion, result.Instances, result.Replaced = after.Pin.Version, len(after.InstanceIDs()), after.ReplacedSince(before)
		result.Version, result.ReleaseVersion = after.Version, after.ReleaseVersion
		result.WorkloadsChecked, err = watch.end(ctx)
	}
	if result.Seconds = time.Since(started).Seconds(); err != nil {
		return result, fmt.Errorf("node group %s: %w", ref.Name, err)
	}
	return result, nil
}

func (c *Client) verify(ctx context.Context, ref nodeplan.Ref, request nodeplan.VersionRequest, options Options) (snapshot nodeplan.Snapshot, err error) {
	err = options.waiter().CatchUp(ctx, func() error {
		if snapshot, err = c.Look(ctx, ref, ""); err != nil {
			return err
		}
		return snapshot.Verify(request)
	})
	return snapshot, err
}

// send waits until the group is idle, lets start send an update or none, and follows that to its end.
// If somebody else gets in first, it waits again, and start decides afresh.
func (c *Client) send(ctx context.Context, ref nodeplan.Ref, target nodeplan.Target, options Options, start func(nodeplan.Snapshot) (*ekstypes.Update, error)) (id string, err error) {
	refusals := 0
	err = options.until(ctx, func() (string, error) {
		snapshot, err := c.Look(ctx, ref, target.TemplateVersion)
		if err != nil {
			return "", err
		}
		// A refusal can come while the status still reads ACTIVE.
		if snapshot.Status == nodeplan.Updating || refusals > 0 {
			if awaited, err := c.awaitOthers(ctx, snapshot, target, options); awaited || err != nil {
				refusals = 0
				return "looking at the group again", err
			}
		}
		if snapshot.Status == nodeplan.Updating || snapshot.Status == nodeplan.Creating {
			return fmt.Sprintf("waiting while the group is %s", snapshot.Status), nil
		}
		update, err := start(snapshot)
		if eksapi.IsInUse(err) && refusals < await.LagLooks {
			refusals++
			return "waiting until EKS takes another update", nil
		}
		id = aws.ToString(optional.Value(update).Id)
		return "", err
	})
	if err != nil || id == "" {
		return id, err
	}
	return id, c.follow(ctx, ref, id, options)
}

// awaitOthers follows an update that is already under way. Its failure is ours only if we would send the same again.
func (c *Client) awaitOthers(ctx context.Context, snapshot nodeplan.Snapshot, target nodeplan.Target, options Options) (awaited bool, err error) {
	update, err := c.running(ctx, snapshot.Ref)
	if update == nil {
		return false, err
	}
	id := aws.ToString(update.Id)
	options.info(fmt.Sprintf("update %s is already under way, and is awaited", id))
	theirs := number(parameter(*update, ekstypes.UpdateParamTypeLaunchTemplateVersion), nodeplan.Template{})
	err = c.follow(ctx, snapshot.Ref, id, options)
	if failed, ok := errors.AsType[*UpdateError](err); ok {
		if target.Force || target.TemplateVersion == "" || theirs != number(target.TemplateVersion, snapshot.Source) {
			options.warn(report.Failure(failed))
			return true, nil
		}
	}
	if err == nil && update.Type == ekstypes.UpdateTypeVersionUpdate {
		// This only lets the reads catch up. What is still amiss after it, the next plan finds.
		_, _ = c.verify(ctx, snapshot.Ref, nodeplan.VersionRequest{TemplateVersion: cmp.Or(theirs, snapshot.Pin.Version)}, options)
	}
	return true, err
}
