package simeks

// Nodegroup is what DescribeNodegroup returns.
type Nodegroup struct {
	NodegroupSettings
	ClusterName string    `json:"clusterName"`
	ARN         string    `json:"nodegroupArn"`
	Status      string    `json:"status"`
	CreatedAt   Timestamp `json:"createdAt"`
	ModifiedAt  Timestamp `json:"modifiedAt"`
	Resources   Resources `json:"resources,omitzero"`
	Health      Health    `json:"health"`
}

// NodegroupSettings are the fields that a request gives and a description returns.
type NodegroupSettings struct {
	Name           string            `json:"nodegroupName"`
	NodeRole       string            `json:"nodeRole"`
	Subnets        []string          `json:"subnets"`
	Scaling        Scaling           `json:"scalingConfig"`
	InstanceTypes  []string          `json:"instanceTypes,omitempty"`
	CapacityType   string            `json:"capacityType"`
	AMIType        string            `json:"amiType"`
	Version        string            `json:"version"`
	ReleaseVersion string            `json:"releaseVersion"`
	DiskSize       int               `json:"diskSize,omitempty"`
	RemoteAccess   *RemoteAccess     `json:"remoteAccess,omitempty"`
	Template       *TemplateRef      `json:"launchTemplate,omitempty"`
	Labels         map[string]string `json:"labels"`
	Taints         []Taint           `json:"taints,omitempty"`
	UpdateConfig   UpdateConfig      `json:"updateConfig"`
	Repair         *RepairConfig     `json:"nodeRepairConfig,omitempty"`
	Tags           Tags              `json:"tags"`
}

// Scaling is a node group's sizes. In a request, nil fields were left out.
type Scaling struct {
	Min     *int `json:"minSize"`
	Max     *int `json:"maxSize"`
	Desired *int `json:"desiredSize"`
}

// Sizes makes a Scaling with every field set.
func Sizes(minimum, desired, maximum int) Scaling {
	return Scaling{Min: &minimum, Desired: &desired, Max: &maximum}
}

// RemoteAccess is SSH for a node group with no template.
type RemoteAccess struct {
	KeyName              string   `json:"ec2SshKey,omitempty"`
	SourceSecurityGroups []string `json:"sourceSecurityGroups,omitempty"`
}

// TemplateRef names a version of the user's launch template.
type TemplateRef struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Taint has EKS's spelling of the effect, such as NO_SCHEDULE.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// UpdateConfig says how a version update replaces nodes.
type UpdateConfig struct {
	MaxUnavailable           *int   `json:"maxUnavailable,omitempty"`
	MaxUnavailablePercentage *int   `json:"maxUnavailablePercentage,omitempty"`
	Strategy                 string `json:"updateStrategy,omitempty"`
}

// RepairConfig is kept and described. The simulator repairs nothing.
type RepairConfig struct {
	Enabled bool `json:"enabled"`
}

// Resources names what EKS made for a node group.
type Resources struct {
	AutoScalingGroups []GroupRef `json:"autoScalingGroups"`
}

// GroupRef names an Auto Scaling group.
type GroupRef struct {
	Name string `json:"name"`
}

// Health lists what is wrong with a node group.
type Health struct {
	Issues []Issue `json:"issues"`
}

// Issue is one health issue.
type Issue struct {
	Code        string   `json:"code"`
	Message     string   `json:"message"`
	ResourceIDs []string `json:"resourceIds,omitempty"`
}

// CreateNodegroup is the request of that name.
type CreateNodegroup struct {
	ClusterName string `json:"-"`
	NodegroupSettings
	Token string `json:"clientRequestToken"`
}

// UpdateNodegroupVersion is the request of that name.
type UpdateNodegroupVersion struct {
	ClusterName    string       `json:"-"`
	Name           string       `json:"-"`
	Version        string       `json:"version"`
	ReleaseVersion string       `json:"releaseVersion"`
	Template       *TemplateRef `json:"launchTemplate"`
	Force          bool         `json:"force"`
	Token          string       `json:"clientRequestToken"`
}

// UpdateNodegroupConfig is the request of that name.
type UpdateNodegroupConfig struct {
	ClusterName  string        `json:"-"`
	Name         string        `json:"-"`
	Scaling      Scaling       `json:"scalingConfig"`
	Labels       LabelChanges  `json:"labels"`
	Taints       TaintChanges  `json:"taints"`
	UpdateConfig *UpdateConfig `json:"updateConfig"`
	Repair       *RepairConfig `json:"nodeRepairConfig"`
	Token        string        `json:"clientRequestToken"`
}

// LabelChanges is a difference, not a whole set.
type LabelChanges struct {
	Set    map[string]string `json:"addOrUpdateLabels"`
	Remove []string          `json:"removeLabels"`
}

// TaintChanges is a difference, not a whole set. A taint is known by its key and effect.
type TaintChanges struct {
	Set    []Taint `json:"addOrUpdateTaints"`
	Remove []Taint `json:"removeTaints"`
}
