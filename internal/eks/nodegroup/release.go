package nodegroup

import (
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/optional"
)

// offer answers what the groups of one cluster can move to. It asks AWS each question once, however many groups need it.
func (c *Client) offer(ctx context.Context, cluster string) nodeplan.Offer {
	var asked sync.Map
	return nodeplan.Offer{
		ClusterVersion: func() (string, error) {
			return once(&asked, cluster, func() (string, error) {
				described, err := c.cluster(ctx, cluster)
				return described.Version, err
			})
		},
		NewestRelease: func(amiType, version string) (string, error) {
			parameter := nodeplan.ReleaseParameter(amiType, version)
			return once(&asked, parameter, func() (string, error) { return c.release(ctx, parameter) })
		},
	}
}

// once gives every caller the answer that the first one got. They wait on a channel, since a lock held across a call
// would stop the virtual clock of a test.
func once(asked *sync.Map, question string, ask func() (string, error)) (string, error) {
	type answer struct {
		given chan struct{}
		text  string
		err   error
	}
	stored, earlier := asked.LoadOrStore(question, &answer{given: make(chan struct{})})
	a := stored.(*answer)
	if !earlier {
		a.text, a.err = ask()
		close(a.given)
	}
	<-a.given
	return a.text, a.err
}

func (c *Client) release(ctx context.Context, parameter string) (string, error) {
	if parameter == "" {
		return "", nodeplan.ErrUnpublished
	}
	reply, err := c.aws.SSM.GetParameter(ctx, &ssm.GetParameterInput{Name: &parameter})
	if awsapi.HasCode(err, "ParameterNotFound") {
		return "", nodeplan.ErrUnpublished
	}
	return aws.ToString(optional.Value(optional.Value(reply).Parameter).Value), awsapi.Explain(err)
}

// Support gives, for each Kubernetes version that EKS lists, when its standard support ends.
func (c *Client) Support(ctx context.Context) (map[string]time.Time, error) {
	pages := eks.NewDescribeClusterVersionsPaginator(c.aws.EKS, &eks.DescribeClusterVersionsInput{IncludeAll: new(true)})
	versions, err := awsapi.Pages(ctx, pages, func(page *eks.DescribeClusterVersionsOutput) []ekstypes.ClusterVersionInformation {
		return page.ClusterVersions
	})
	ends := map[string]time.Time{}
	for _, version := range versions {
		ends[aws.ToString(version.ClusterVersion)] = aws.ToTime(version.EndOfStandardSupportDate).UTC()
	}
	return ends, err
}
