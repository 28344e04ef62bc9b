// Package accessfile reads the mappings in a user's file: evenkeel's own form,
// eksctl's, or a manifest of the aws-auth ConfigMap, each in YAML or JSON.
package accessfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/eks/access/awsauth"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/textfile"
)

// MaxSize is the most text that is read.
const MaxSize = 16 << 20

// File is what a file asks for.
type File struct {
	Wishes   []accessplan.Wish
	Warnings report.Findings
	// Clusters are those that the file says its mappings are for.
	Clusters []Cluster

	// found is set by a list of mappings, even an empty one.
	found bool
	// earlier tells where in Wishes each principal is.
	earlier map[accessplan.Key]int
}

// Cluster is what an eksctl ClusterConfig is about. Either part may be empty.
type Cluster struct{ Name, Region string }

// Parse reads every document of the text. Those of other kinds, as in a folder's worth of manifests, are passed over.
func Parse(text []byte) (File, error) {
	file := File{earlier: map[accessplan.Key]int{}}
	if json.Valid(text) {
		// Some JSON writers escape the slash in an ARN, which the YAML parser does not accept.
		text = []byte(strings.NewReplacer(`\\`, `\\`, `\/`, "/").Replace(string(text)))
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return File{}, errors.New(textfile.WithPastingSlip(strings.TrimPrefix(err.Error(), "yaml: "), text))
		}
		err = awsauth.CheckExpansion(&document)
		if err == nil {
			err = file.readDocument(document.Content[0])
		}
		if err != nil {
			return File{}, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		}
	}
	if !file.found {
		return File{}, errors.Join(errors.New("it has no mappings: expected a list under `mappings`, eksctl's `iamIdentityMappings`, or a ConfigMap named aws-auth"), file.Warnings.Err())
	}
	return file, nil
}

func (f *File) readDocument(root *yaml.Node) error {
	if root.Kind == yaml.SequenceNode {
		return f.readList(root, ownForm)
	}
	if root.Kind != yaml.MappingNode {
		return nil
	}
	var document struct {
		Kind         string
		Metadata     Cluster
		Data         map[string]yaml.Node
		Items        []yaml.Node
		Mappings     yaml.Node
		Eksctl       yaml.Node `yaml:"iamIdentityMappings"`
		AccessConfig struct {
			Entries yaml.Node `yaml:"accessEntries"`
		} `yaml:"accessConfig"`
	}
	if err := root.Decode(&document); err != nil {
		return flatten(err)
	}
	if document.Kind == "ConfigMap" && document.Metadata.Name == "aws-auth" {
		return f.readConfigMap(document.Data)
	}
	if _, hasRows := document.Data[string(accessplan.MapRoles)]; hasRows {
		f.Warnings = append(f.Warnings, accessplan.Warning("line %d: this has mapRoles, but is passed over because it is not a ConfigMap named aws-auth: its kind is %q and its name %q",
			root.Line, document.Kind, document.Metadata.Name))
	}
	if (!document.Eksctl.IsZero() || !document.AccessConfig.Entries.IsZero()) && document.Metadata != (Cluster{}) {
		f.Clusters = append(f.Clusters, document.Metadata)
	}
	for _, item := range document.Items {
		if err := f.readDocument(&item); err != nil {
			return err
		}
	}
	return errors.Join(
		f.readList(&document.Mappings, ownForm), f.readList(&document.Eksctl, rowForm), f.readList(&document.AccessConfig.Entries, entryForm))
}

func flatten(err error) error {
	if several, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(strings.Join(several.Errors, "; "))
	}
	return err
}

// form says what a list's items can express.
type form int

const (
	ownForm form = iota
	// rowForm has no policies, and of two items for one principal the later wins.
	rowForm
	// entryForm wins over rowForm, as an access entry does over a row.
	entryForm
)

func (f *File) readList(list *yaml.Node, listForm form) error {
	if list.IsZero() {
		return nil
	}
	var items []yaml.Node
	if list.ShortTag() == "!!null" || list.Decode(&items) != nil {
		return fmt.Errorf("line %d: expected a list of mappings, or [] for none", list.Line)
	}
	f.found = true
	for _, node := range items {
		wish, itemForm, err := readItem(&node, listForm)
		if err == nil {
			err = f.add(wish, itemForm)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", node.Line, err)
		}
	}
	return nil
}

func (f *File) add(wish accessplan.Wish, itemForm form) error {
	if err := wish.Validate(); err != nil {
		return err
	}
	wish.Keep.Policies = itemForm == rowForm && len(wish.Policies) == 0
	i, repeated := f.earlier[wish.Principal.Key()]
	switch {
	case !repeated:
		f.earlier[wish.Principal.Key()], f.Wishes = len(f.Wishes), append(f.Wishes, wish)
	case itemForm == ownForm:
		return fmt.Errorf("%s is given twice", wish.Principal)
	default:
		f.Wishes[i] = wish
		f.Warnings = append(f.Warnings, accessplan.Warning("the file has %s more than once, and the last one counts", wish.Principal))
	}
	return nil
}

func (f *File) readConfigMap(nodes map[string]yaml.Node) error {
	f.found = true
	data := awsauth.Data{}
	for _, key := range slices.Sorted(maps.Keys(nodes)) {
		var text string
		node := nodes[key]
		known := slices.IndexFunc(accessplan.Lists, func(list accessplan.List) bool { return strings.EqualFold(string(list), key) })
		if known >= 0 && string(accessplan.Lists[known]) != key {
			return fmt.Errorf("line %d: EKS ignores the key %s: write %s", node.Line, key, accessplan.Lists[known])
		}
		if known >= 0 && node.Decode(&text) != nil {
			return fmt.Errorf("line %d: %s must be a string: write `%[2]s: |`", node.Line, key)
		}
		if known < 0 {
			f.Warnings = append(f.Warnings, accessplan.Warning("line %d: EKS ignores the key %q of aws-auth, and so does evenkeel", node.Line, key))
			continue
		}
		data[key] = text
	}
	// A misspelt or misplaced list must not read as a wish for nobody to have access.
	if len(data) == 0 {
		return errors.New("its aws-auth has no mapRoles, mapUsers or mapAccounts under `data`: check their spelling and indentation")
	}
	place := func(list accessplan.List, line int) string {
		if node := nodes[string(list)]; node.Style == yaml.LiteralStyle {
			return fmt.Sprintf("line %d, in %s", node.Line+line, list)
		}
		return fmt.Sprintf("%s line %d", list, line)
	}
	rows, err := awsauth.Parse(data)
	if syntax, ok := errors.AsType[*awsauth.SyntaxError](err); ok {
		return fmt.Errorf("%s: %s", place(syntax.List, syntax.Line), syntax.Reason)
	}
	// Among rows for one principal, the one that the authenticator would use is added last.
	slices.SortStableFunc(rows, func(a, b accessplan.Row) int { return precedence(a) - precedence(b) })
	for _, row := range rows {
		switch {
		case row.Principal.IsZero():
			err = errors.New(row.NeverMatches)
		case row.Flaw != "":
			err = errors.New(row.Flaw)
		default:
			err = f.add(accessplan.Wish{Mapping: row.Mapping}, rowForm)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", place(row.List, row.Line), err)
		}
		if row.NeverMatches != "" {
			f.Warnings = append(f.Warnings, accessplan.Warning("%s: %s would never match as written; applied by evenkeel, it will", place(row.List, row.Line), row.Principal))
		}
	}
	return nil
}

func precedence(row accessplan.Row) int {
	switch {
	case row.NeverMatches != "":
		return 0
	case row.List == accessplan.MapUsers:
		return 1
	}
	return 2
}
