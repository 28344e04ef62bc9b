// Package authn models the authenticator in front of an EKS API server: how it checks a
// bearer token, reads aws-auth and names the caller. Its source is aws-iam-authenticator
// v0.7; the build that EKS runs may differ.
package authn

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	tokenPrefix   = "k8s-aws-v1."
	maxTokenBytes = 4096
	clusterHeader = "x-k8s-aws-id"
	// lifetime counts from X-Amz-Date, whatever X-Amz-Expires says.
	lifetime = 15 * time.Minute
)

var knownParameters = []string{
	"action", "version", "x-amz-algorithm", "x-amz-credential", "x-amz-date", "x-amz-expires",
	"x-amz-security-token", "x-amz-signature", "x-amz-signedheaders", "x-amz-user-agent",
}

// Token is a presigned GetCallerIdentity request of the right form. Its signature is not yet checked.
type Token struct {
	AccessKeyID string

	request *url.URL
	// scope is the credential's date, region, service and terminator.
	scope []string
}

// ParseToken checks a bearer token's form and age. The address in it is never called,
// and any host passes, because a client of the simulator signs for a loopback endpoint.
func ParseToken(bearer string, now time.Time) (Token, error) {
	request, err := decodeToken(bearer)
	if err != nil {
		return Token{}, err
	}
	query := request.Query()
	for name, values := range query {
		if !slices.Contains(knownParameters, strings.ToLower(name)) || len(values) != 1 {
			return Token{}, fmt.Errorf("the token has an unknown or repeated parameter %q", name)
		}
	}
	if query.Get("Action") != "GetCallerIdentity" {
		return Token{}, errors.New("the token's action is not GetCallerIdentity")
	}
	if !slices.Contains(strings.Split(query.Get("X-Amz-SignedHeaders"), ";"), clusterHeader) {
		return Token{}, errors.New("the token does not sign the header " + clusterHeader)
	}
	if seconds, err := strconv.Atoi(query.Get("X-Amz-Expires")); err != nil || seconds < 0 || seconds > 900 {
		return Token{}, errors.New("the token's X-Amz-Expires is not between 0 and 900")
	}
	signedAt, err := time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	if err != nil {
		return Token{}, fmt.Errorf("reading the token's X-Amz-Date: %w", err)
	}
	if now.After(signedAt.Add(lifetime)) {
		return Token{}, fmt.Errorf("the token expired at %s", signedAt.Add(lifetime).Format(time.RFC3339))
	}
	credential := strings.Split(query.Get("X-Amz-Credential"), "/")
	if len(credential) != 5 || credential[3] != "sts" {
		return Token{}, errors.New("the token's X-Amz-Credential is not one for STS")
	}
	return Token{AccessKeyID: credential[0], request: request, scope: credential[1:]}, nil
}

func decodeToken(bearer string) (*url.URL, error) {
	encoded, ok := strings.CutPrefix(bearer, tokenPrefix)
	if !ok {
		return nil, fmt.Errorf("the token does not start with %q", tokenPrefix)
	}
	if len(bearer) > maxTokenBytes {
		return nil, fmt.Errorf("the token is longer than %d bytes", maxTokenBytes)
	}
	address, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return nil, fmt.Errorf("the token is not unpadded base64url: %w", err)
	}
	request, err := url.Parse(string(address))
	if err != nil || request.Host == "" || (request.Path != "/" && request.Path != "") {
		return nil, errors.New("the token does not hold the address of an STS endpoint")
	}
	return request, nil
}

// SignedFor reports whether the secret signed the token for this cluster. The cluster's name
// is not in the token: the authenticator supplies it, and STS finds that the signature fits or not.
func (t Token) SignedFor(cluster, secret string) bool {
	query := t.request.Query()
	signature := query.Get("X-Amz-Signature")
	delete(query, "X-Amz-Signature")
	headers := map[string]string{"host": t.request.Host, clusterHeader: cluster}
	names := slices.Sorted(maps.Keys(headers))
	canonical := []string{"GET", "/", strings.ReplaceAll(query.Encode(), "+", "%20")}
	for _, name := range names {
		canonical = append(canonical, name+":"+headers[name])
	}
	canonical = append(canonical, "", strings.Join(names, ";"), digest(""))

	key := []byte("AWS4" + secret)
	for _, part := range t.scope {
		key = sign(key, part)
	}
	text := []string{"AWS4-HMAC-SHA256", query.Get("X-Amz-Date"), strings.Join(t.scope, "/"), digest(strings.Join(canonical, "\n"))}
	return hmac.Equal([]byte(signature), []byte(hex.EncodeToString(sign(key, strings.Join(text, "\n")))))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
