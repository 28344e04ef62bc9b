package redact

import (
	"slices"
	"strings"
)

// A name is compared in lower case with only its letters and digits.
var (
	secretEndings = []string{
		"password", "passwords", "passwordwo", "passwd", "passphrase", "pwd", "secret", "token", "credential", "credentials",
		"secretkey", "accesskey", "accountkey", "apikey", "appkey", "authkey", "licensekey", "masterkey", "sharedkey", "signingkey", "encryptionkey",
		"customerkey", "privatekey", "privatekeypem", "privatekeyopenssh", "privatekeypempkcs8", "clientkey", "tlskey", "keydata", "keymaterial",
		"userdata", "userdatabase64", "authorization", "cookie", "signature", "secretstring", "secretbinary", "secretvalue", "secretdata",
		"plaintext", "ciphertext", "stringdata", "connectionstring", "dockerconfigjson", "dbpass",
	}
	harmlessEndings = []string{"clienttoken", "nexttoken", "idempotencytoken", "continuationtoken", "serviceaccounttoken"}

	// In these surroundings an everyday name holds a secret.
	dataIsSecret  = []string{"v1:Secret", "kind:{Secret}", "kind:Secret", "kind: Secret", `kind":"Secret`, `kind": "Secret`, `kind\":\"Secret`}
	valueIsSecret = []string{"1b47061264138c4ac30d75fd1eb44270", "SecureString", "PutParameter", "ssm/parameter:"}
)

// IsSecretName tells whether a field of this name holds a secret.
func IsSecretName(name string) bool {
	var buffer [32]byte
	start := len(buffer)
	for i := len(name) - 1; i >= 0 && start > 0; i-- {
		if isAlphanumeric(name[i]) {
			start--
			buffer[start] = name[i] | 0x20
		}
	}
	plain := string(buffer[start:])
	endsIn := func(ending string) bool { return strings.HasSuffix(plain, ending) }
	return plain != "pwd" && slices.ContainsFunc(secretEndings, endsIn) && !slices.ContainsFunc(harmlessEndings, endsIn)
}

// byName masks the value after each name that promises a secret.
func byName(text string) string {
	holds := func(marker string) bool { return strings.Contains(text, marker) }
	secretData, secretValues := slices.ContainsFunc(dataIsSecret, holds), slices.ContainsFunc(valueIsSecret, holds)
	// A list of variables names a secret in one field and holds it in the next.
	previous, secretVariable := "", false
	e := editor{text: text}
	for i := 0; i < len(text); {
		if strings.HasPrefix(text[i:], "&{{") {
			// Go prints Pulumi's secret wrapper like this.
			end := closing(text, i+1)
			e.mask(i, end)
			i = end
			continue
		}
		end := runEnd(text, i, "_.-")
		if end == i {
			i++
			if text[i-1] == '\\' && i < len(text) && text[i] == 'n' {
				i++
			}
			continue
		}
		name := text[i:end]
		isValue := strings.EqualFold(name, "value") || strings.HasSuffix(name, ".Value")
		secret := (isValue && (secretValues || secretVariable)) || (secretData && name == "data")
		if !secret && (separatorFollows(text, end) || name[0] == '-') {
			secret = IsSecretName(name)
		}
		if strings.EqualFold(previous, "name") || strings.EqualFold(previous, "key") || strings.HasSuffix(previous, "Key") {
			secretVariable = IsSecretName(name)
		}
		if previous = name; secret {
			if from, to := valueAfter(text, i, end); !isHarmless(text[from:to]) {
				e.mask(from, to)
				end = to
			}
		}
		i = end
	}
	return e.result()
}

func separatorFollows(text string, nameEnd int) bool {
	next := skip(text, nameEnd, `\"' `)
	return next < len(text) && strings.IndexByte(":=>", text[next]) >= 0
}

func isHarmless(value string) bool {
	switch strings.Trim(value, "{} ") {
	case "", "true", "false", "null", "<nil>", "[]", "[secret]", Mask:
		return true
	}
	return false
}
