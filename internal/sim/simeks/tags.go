package simeks

import (
	"maps"
	"net/http"
	"strings"
	"unicode/utf8"
)

// Tags are a resource's tags. They reach no other resource (API reference).
type Tags map[string]string

// with returns a copy with some tags set and others removed.
func (t Tags) with(set Tags, remove ...string) Tags {
	result := Tags{}
	maps.Copy(result, t)
	maps.Copy(result, set)
	for _, key := range remove {
		delete(result, key)
	}
	return result
}

func (t Tags) check() error {
	if len(t) > 50 {
		return invalidParameter("A resource can have at most 50 tags")
	}
	for key, value := range t {
		switch {
		case key == "" || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(value) > 256:
			return invalidParameter("A tag's key must have 1 to 128 characters, and its value at most 256: %s", key)
		case strings.HasPrefix(strings.ToLower(key), "aws:"):
			return invalidParameter("Tag keys starting with 'aws:' are reserved for internal use")
		}
	}
	return nil
}

// Retag sets and removes tags on a cluster, node group or access entry, and returns what it then has.
// It works while an update runs (reported). The tagging calls have error codes of their own.
func (s *Service) Retag(resourceARN string, set Tags, remove ...string) (Tags, error) {
	return locked(s, func() (Tags, error) {
		tags := s.tagsOf(resourceARN)
		if tags == nil {
			return nil, refusal(http.StatusNotFound, "NotFoundException", "No resource found for ARN: %s", resourceARN)
		}
		changed := tags.with(set, remove...)
		if err := changed.check(); err != nil {
			return nil, refusal(http.StatusBadRequest, "BadRequestException", "%s", messageOf(err))
		}
		*tags = changed
		return changed, nil
	})
}

func (s *Service) tagsOf(resourceARN string) *Tags {
	for _, c := range s.clusters {
		if c.ARN == resourceARN {
			return &c.Tags
		}
		for _, group := range c.nodegroups {
			if group.ARN == resourceARN {
				return &group.Tags
			}
		}
		for _, e := range c.entries {
			if e.ARN == resourceARN {
				return &e.Tags
			}
		}
	}
	return nil
}
