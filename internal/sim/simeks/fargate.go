package simeks

import (
	"github.com/evenkeel/evenkeel/internal/sim"
)

// FargateProfile is what DescribeFargateProfile returns. It runs no pods: it is there for the role that it maps.
type FargateProfile struct {
	Name        string `json:"fargateProfileName"`
	ARN         string `json:"fargateProfileArn"`
	ClusterName string `json:"clusterName"`
	RoleARN     string `json:"podExecutionRoleArn"`
	Status      string `json:"status"`
}

// AddFargateProfile makes a profile at once, and lets its role in as EKS does.
func (s *Service) AddFargateProfile(clusterName, name, roleARN string) error {
	return s.try(func() error {
		c, err := s.usableCluster(clusterName)
		if err == nil {
			c.fargate[name] = FargateProfile{name, sim.ARN("eks", "fargateprofile/"+clusterName+"/"+name+"/"+s.cloud.UUID()), clusterName, roleARN, Active}
			s.admit(c, roleARN, fargateLinux)
		}
		return err
	})
}

// FargateProfiles lists a cluster's profiles by name.
func (s *Service) FargateProfiles(clusterName string) ([]FargateProfile, error) {
	return locked(s, func() ([]FargateProfile, error) {
		c, err := s.cluster(clusterName)
		if err != nil {
			return nil, err
		}
		return byKey(c.fargate), nil
	})
}

// DescribeFargateProfile finds one.
func (s *Service) DescribeFargateProfile(clusterName, name string) (FargateProfile, error) {
	profiles, err := s.FargateProfiles(clusterName)
	for _, profile := range profiles {
		if profile.Name == name {
			return profile, nil
		}
	}
	if err == nil {
		err = notFound("No Fargate Profile found with name: %s.", name)
	}
	return FargateProfile{}, err
}
