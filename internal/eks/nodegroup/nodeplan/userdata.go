package nodeplan

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/textfile"
)

// Family is a kind of node image. Each reads its user data in a form of its own.
type Family string

// The families.
const (
	AL2023       Family = "AL2023"
	AL2          Family = "AL2"
	Bottlerocket Family = "BOTTLEROCKET"
	Windows      Family = "WINDOWS"
	// OtherFamily takes its user data as it is, which must then join the cluster by itself.
	OtherFamily Family = "OTHER"
)

// familyOf returns the family of an EKS AMI type. EKS's default type is of AL2023.
func familyOf(amiType string) Family {
	prefix, _, _ := strings.Cut(amiType, "_")
	switch family := cmp.Or(Family(prefix), AL2023); family {
	case AL2023, AL2, Bottlerocket, Windows:
		return family
	default:
		return OtherFamily
	}
}

// Cluster is a control plane, as far as its node groups depend on it.
type Cluster struct {
	Name                 string
	Endpoint             string
	CertificateAuthority string
	ServiceCIDR          string
	Version              string
}

const (
	// maxUserData is EC2's limit, before base64.
	maxUserData    = 16 << 10
	nodeConfigType = "application/node.eks.aws"
	scriptType     = "text/x-shellscript"
	// windowsBootstrap is the script that joins a Windows node.
	windowsBootstrap = "Start-EKSBootstrap.ps1"
)

var (
	callsBootstrap = regexp.MustCompile(`(?m)^\s*(sudo\s+)?((ba)?sh\s+)?/etc/eks/bootstrap\.sh\b`)
	startsKubelet  = regexp.MustCompile(`(?m)^\s*(sudo\s+)?(\S*nodeadm\s+init|systemctl\s+start\s+kubelet)\b`)
	isNodeConfig   = regexp.MustCompile(`apiVersion"?:\s*["']?node\.eks\.aws/`)
	isMIME         = regexp.MustCompile(`(?i)^(MIME-Version|Content-Type):`)
	powerShellTags = regexp.MustCompile(`(?is)^(.*?)<powershell>(.*)</powershell>(.*)$`)
)

// tomlTable is a TOML document, whose values are the user's to choose.
type tomlTable = map[string]any

// RenderUserData puts the user's text into the form that the family reads. With a cluster, which is
// for custom images, it also adds what joins the node; otherwise EKS adds that. Errors never quote the text.
func RenderUserData(text string, family Family, join *Join) (string, error) {
	var rendered string
	var err error
	switch cleaned := cleanUserData(text); {
	case family == OtherFamily:
		rendered = text
	case cleaned == "" && join == nil:
	case family == Bottlerocket:
		rendered, err = renderTOML(cleaned, join)
	case family == Windows:
		rendered, err = renderPowerShell(cleaned, join)
	default:
		rendered, err = renderMIME(cleaned, family, join)
	}
	if err == nil && len(rendered) > maxUserData {
		err = fmt.Errorf("comes to %d bytes, and EC2 takes at most %d", len(rendered), maxUserData)
	}
	return rendered, err
}

// cleanUserData undoes what editors do to a file, and the base64 that a launch template would have needed.
func cleanUserData(text string) string {
	if decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text)); err == nil && bytes.ContainsAny(decoded, "\n ") && bytes.Equal(bytes.ToValidUTF8(decoded, nil), decoded) {
		text = string(decoded)
	}
	if cleaned, err := io.ReadAll(textfile.NewReader(strings.NewReader(text))); err == nil {
		text = string(cleaned)
	}
	return strings.TrimLeft(text, " \t\n")
}

// checkMergeable reports whether EKS can add its bootstrap to user data that is already in a template.
func checkMergeable(userData string, family Family) error {
	if strings.TrimSpace(userData) == "" {
		return nil
	}
	switch family {
	case AL2, AL2023:
		if _, err := readMIME(strings.TrimLeft(userData, " \t\r\n")); err != nil {
			return errors.New("is not a MIME multipart document, which EKS needs in order to add its own")
		}
	case Bottlerocket:
		_, err := readTOML(userData)
		return err
	case Windows, OtherFamily:
	}
	return nil
}

func renderMIME(text string, family Family, join *Join) (string, error) {
	parts, err := splitParts(text)
	if err != nil {
		return "", err
	}
	bootstraps := callsBootstrap.MatchString(text)
	switch {
	case family == AL2023 && bootstraps:
		return "", errors.New("calls /etc/eks/bootstrap.sh, which AL2023 does not have: use a NodeConfig document")
	case family == AL2 && isNodeConfig.MatchString(text):
		return "", errors.New("holds a NodeConfig, which AL2 does not read: use an AL2023 image")
	case join == nil && (bootstraps || startsKubelet.MatchString(text)):
		return "", errors.New("starts the kubelet, which EKS does itself unless the image is your own")
	case join != nil && family == AL2023:
		config, err := nodeConfig(*join)
		if err != nil {
			return "", err
		}
		// nodeadm merges documents in order, so the user's settings win.
		parts = append([]part{newPart(nodeConfigType, config)}, parts...)
	case join != nil && !bootstraps:
		parts = append(parts, newPart(scriptType, bootstrapScript(*join)))
	}
	return writeMIME(parts), nil
}

func splitParts(text string) ([]part, error) {
	switch {
	case text == "":
		return nil, nil
	case isMIME.MatchString(text):
		return readMIME(text)
	case strings.HasPrefix(text, "#!"):
		return []part{newPart(scriptType, text)}, nil
	case strings.HasPrefix(text, "#cloud-config"):
		return []part{newPart("text/cloud-config", text)}, nil
	case strings.HasPrefix(text, "#cloud-boothook"):
		return []part{newPart("text/cloud-boothook", text)}, nil
	case isNodeConfig.MatchString(text):
		if yaml.Unmarshal([]byte(text), new(yaml.Node)) != nil {
			return nil, errors.New("is a NodeConfig that is not valid YAML")
		}
		return []part{newPart(nodeConfigType, text)}, nil
	default:
		return nil, errors.New("is not in a form that Amazon Linux reads: give a script that starts with #!, a #cloud-config, a NodeConfig or a MIME multipart document")
	}
}

func nodeConfig(join Join) (string, error) {
	var document struct {
		Spec struct {
			Cluster map[string]string
			Kubelet struct{ Flags []string } `yaml:",omitempty"`
		}
	}
	document.Spec.Cluster = map[string]string{
		"name": join.Name, "apiServerEndpoint": join.Endpoint, "certificateAuthority": join.CertificateAuthority, "cidr": join.ServiceCIDR,
	}
	document.Spec.Kubelet.Flags = join.KubeletFlags()
	spec, err := yaml.Marshal(document)
	return "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n" + string(spec), err
}

func bootstrapScript(join Join) string {
	// Given no endpoint, the script asks EKS for it, and for the service range and IP family with it. The name is
	// always in quotes, as other text would be another template version.
	command := "/etc/eks/bootstrap.sh '" + join.Name + "'"
	if flags := join.KubeletFlags(); len(flags) > 0 {
		command += " --kubelet-extra-args " + report.ShellWord(strings.Join(flags, " "))
	}
	return "#!/bin/bash\nset -e\n" + command + "\n"
}

func readTOML(text string) (tomlTable, error) {
	document := tomlTable{}
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		where := ""
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			where = fmt.Sprintf(" at line %d", line)
		}
		return nil, fmt.Errorf("is not valid TOML%s, and Bottlerocket reads nothing else", where)
	}
	return document, nil
}

// kubernetesSettings returns the table settings.kubernetes, which it adds if need be.
func kubernetesSettings(document tomlTable) (table tomlTable, ok bool) {
	table = document
	for _, key := range []string{"settings", "kubernetes"} {
		if table[key] == nil {
			table[key] = tomlTable{}
		}
		if table, ok = table[key].(tomlTable); !ok {
			return nil, false
		}
	}
	return table, true
}

func renderTOML(text string, join *Join) (string, error) {
	document, err := readTOML(text)
	if err != nil || join == nil {
		return text, err
	}
	kubernetes, ok := kubernetesSettings(document)
	if !ok {
		return "", errors.New("sets settings.kubernetes to something that is not a table")
	}
	for key, value := range map[string]string{"cluster-name": join.Name, "api-server": join.Endpoint, "cluster-certificate": join.CertificateAuthority} {
		if kubernetes[key] == nil {
			kubernetes[key] = value
		}
	}
	join.addTo(kubernetes)
	merged, err := toml.Marshal(document)
	return string(merged), err
}

func renderPowerShell(text string, join *Join) (string, error) {
	if strings.HasPrefix(text, "#!") || isMIME.MatchString(text) {
		return "", errors.New("is meant for Linux, and Windows needs PowerShell")
	}
	before, script, after := "", text, "\n"
	if match := powerShellTags.FindStringSubmatch(text); match != nil {
		before, script, after = match[1], match[2], match[3]
	}
	script = strings.Trim(script, "\n")
	if join != nil && !strings.Contains(script, windowsBootstrap) {
		quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", "''") + "'" }
		script += fmt.Sprintf("\n& \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\" -EKSClusterName %s -APIServerEndpoint %s -Base64ClusterCA %s -ServiceCIDR %s",
			quote(join.Name), quote(join.Endpoint), quote(join.CertificateAuthority), quote(join.ServiceCIDR))
		if flags := join.KubeletFlags(); len(flags) > 0 {
			script += " -KubeletExtraArgs " + quote(strings.Join(flags, " "))
		}
	}
	return before + "<powershell>\n" + script + "\n</powershell>" + after, nil
}
