package nodegroup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload/kube"
)

// UpdateError is an update that EKS gave up.
type UpdateError struct {
	ID     string
	Issues []nodeplan.Issue
	// Culprits name the pods and budgets behind a failed drain, or say why they are not known.
	Culprits []string
}

func (e *UpdateError) Error() string { return e.Spell(report.CommandLine{}) }

// Spell implements report.Term.
func (e *UpdateError) Spell(voice report.Voice) string {
	message := fmt.Sprintf("update %s failed: %s", e.ID, nodeplan.DescribeIssues(e.Issues))
	if e.evicting() {
		message += report.Say(". Now: %s. Mend that and %s; only %s overrides a budget",
			report.Words(strings.Join(e.Culprits, "; ")), report.Again, nodeplan.SettingForceDrain).Spell(voice)
	}
	return message
}

func (e *UpdateError) evicting() bool {
	return slices.ContainsFunc(e.Issues, func(issue nodeplan.Issue) bool { return issue.Code == nodeplan.CodePodEviction })
}

// running returns the update that is in progress, if there is one. EKS lists updates in no stated order.
func (c *Client) running(ctx context.Context, ref nodeplan.Ref) (*ekstypes.Update, error) {
	pages := eks.NewListUpdatesPaginator(c.aws.EKS, &eks.ListUpdatesInput{Name: &ref.Cluster, NodegroupName: &ref.Name})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, awsapi.Explain(err)
		}
		updates, err := each(ctx, page.UpdateIds, func(ctx context.Context, id string) (ekstypes.Update, error) {
			reply, err := c.aws.EKS.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: &ref.Cluster, NodegroupName: &ref.Name, UpdateId: &id})
			return optional.Value(optional.Value(reply).Update), awsapi.Explain(err)
		})
		if err != nil {
			return nil, err
		}
		for _, update := range updates {
			if update.Status == ekstypes.UpdateStatusInProgress {
				return &update, nil
			}
		}
	}
	return nil, nil
}

// follow waits for an update's end, and fails if the update did.
func (c *Client) follow(ctx context.Context, ref nodeplan.Ref, id string, options Options) error {
	which := eks.DescribeUpdateInput{Name: &ref.Cluster, NodegroupName: &ref.Name, UpdateId: &id}
	update, err := options.waiter().Update(ctx, c.aws.EKS, which, func(update ekstypes.Update) (string, error) {
		if update.Type != ekstypes.UpdateTypeVersionUpdate {
			return "EKS is changing the group's settings", nil
		}
		return c.progress(ctx, ref)
	})
	if err != nil || update.Status == ekstypes.UpdateStatusSuccessful {
		return err
	}
	return c.failure(ctx, ref, update, options)
}

func (c *Client) progress(ctx context.Context, ref nodeplan.Ref) (string, error) {
	described, err := eksapi.NodeGroup(ctx, c.aws, ref.Cluster, ref.Name)
	if err != nil {
		return "", err
	}
	scalingGroups, err := c.scalingGroups(ctx, described)
	if err != nil {
		return "", err
	}
	ready, old := scalingGroupFrom(scalingGroups[scalingGroupName(described)], nodeplan.Template{}).Progress()
	if old == 0 {
		return fmt.Sprintf("EKS is updating the group: %d in service", ready), nil
	}
	return fmt.Sprintf("EKS is replacing nodes: %d new in service, %d old to go", ready, old), nil
}

func (c *Client) failure(ctx context.Context, ref nodeplan.Ref, update ekstypes.Update, options Options) error {
	failed := &UpdateError{ID: aws.ToString(update.Id)}
	for _, detail := range update.Errors {
		failed.Issues = append(failed.Issues, nodeplan.NewIssue(string(detail.ErrorCode), aws.ToString(detail.ErrorMessage), detail.ResourceIds))
	}
	if !failed.evicting() {
		return failed
	}
	snapshot, err := c.Look(ctx, ref, "")
	if err == nil {
		var survey *kube.Survey
		if survey, err = c.survey(ctx, snapshot, options); survey != nil {
			failed.Culprits = survey.Budgets.Spell(report.CommandLine{})
		}
	}
	if err != nil {
		failed.Culprits = []string{"the cluster could not be asked which pod it was: " + err.Error()}
	} else if len(failed.Culprits) == 0 {
		failed.Culprits = []string{"no budget refuses an eviction any longer, so look for pods that tolerate every taint or are slow to end"}
	}
	return failed
}

func parameter(update ekstypes.Update, kind ekstypes.UpdateParamType) string {
	for _, param := range update.Params {
		if param.Type == kind {
			return aws.ToString(param.Value)
		}
	}
	return ""
}
