package simeks

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const nodeConfig = `---
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    apiServerEndpoint: %s
    certificateAuthority: %s
    cidr: %s
    name: %s
`

// The texts are those that users report in EKS's health issues.
var (
	errNotMIME       = errors.New("User data was not in the MIME multipart format.") //nolint:staticcheck // EKS's own sentence.
	errNotTOML       = errors.New("User data was not in the TOML format.")           //nolint:staticcheck // EKS's own sentence.
	errNotPowerShell = errors.New("User data was not in the PowerShell format.")     //nolint:staticcheck // As the two above.
)

// mergeUserData adds EKS's bootstrap to the user's data, which must have the form that the AMI takes (user guide).
func mergeUserData(kind family, own string, c Cluster) (string, error) {
	ca := base64.StdEncoding.EncodeToString(c.CertificateAuthority.Data)
	switch kind {
	case bottlerocket:
		return mergeTOML(own, map[string]string{"cluster-name": c.Name, "api-server": c.Endpoint, "cluster-certificate": ca})
	case windows:
		if own != "" && !strings.Contains(own, "<powershell>") {
			return "", errNotPowerShell
		}
		return own + fmt.Sprintf("<powershell>\nStart-EKSBootstrap.ps1 -EKSClusterName %s -APIServerEndpoint %s -Base64ClusterCA %s\n</powershell>\n", c.Name, c.Endpoint, ca), nil
	case al2:
		return mergeMIME(own, "text/x-shellscript", fmt.Sprintf("#!/bin/bash\n/etc/eks/bootstrap.sh %s --apiserver-endpoint %s --b64-cluster-ca %s\n", c.Name, c.Endpoint, ca))
	}
	return mergeMIME(own, "application/node.eks.aws", fmt.Sprintf(nodeConfig, c.Endpoint, ca, cmp.Or(c.Network.ServiceIPv4CIDR, c.Network.ServiceIPv6CIDR), c.Name))
}

func mergeMIME(own, contentType, bootstrap string) (string, error) {
	var merged strings.Builder
	merged.WriteString("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n")
	writer := multipart.NewWriter(&merged)
	add := func(header textproto.MIMEHeader, body io.Reader) error {
		part, err := writer.CreatePart(header)
		if err == nil {
			_, err = io.Copy(part, body)
		}
		return err
	}
	if writer.SetBoundary("//") != nil || own != "" && eachPart(own, add) != nil {
		return "", errNotMIME
	}
	err := cmp.Or(add(textproto.MIMEHeader{"Content-Type": {contentType}}, strings.NewReader(bootstrap)), writer.Close())
	return merged.String(), err
}

func eachPart(document string, visit func(textproto.MIMEHeader, io.Reader) error) error {
	message, err := mail.ReadMessage(strings.NewReader(document))
	if err != nil {
		return err
	}
	mediaType, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil || mediaType != "multipart/mixed" {
		return errNotMIME
	}
	for reader := multipart.NewReader(message.Body, params["boundary"]); ; {
		part, err := reader.NextRawPart()
		// A document that is cut short gives a wrapped EOF, and is not sound.
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(part.Header, part); err != nil {
			return err
		}
	}
}

// mergeTOML puts EKS's keys under settings.kubernetes. The user's own win.
func mergeTOML(own string, managed map[string]string) (string, error) {
	document := map[string]any{}
	if toml.Unmarshal([]byte(own), &document) != nil {
		return "", errNotTOML
	}
	table := document
	for _, name := range []string{"settings", "kubernetes"} {
		if table[name] == nil {
			table[name] = map[string]any{}
		}
		var ok bool
		if table, ok = table[name].(map[string]any); !ok {
			return "", errNotTOML
		}
	}
	for key, value := range managed {
		if table[key] == nil {
			table[key] = value
		}
	}
	merged, err := toml.Marshal(document)
	return string(merged), err
}
