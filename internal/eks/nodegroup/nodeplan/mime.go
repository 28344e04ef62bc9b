package nodeplan

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"
)

type part struct {
	header textproto.MIMEHeader
	body   string
}

func newPart(contentType, body string) part {
	return part{header: textproto.MIMEHeader{"Content-Type": {contentType}}, body: body}
}

func readMIME(text string) ([]part, error) {
	malformed := errors.New("is not a whole MIME multipart document: check its Content-Type line and its closing boundary")
	message, err := mail.ReadMessage(strings.NewReader(text))
	if err != nil {
		return nil, malformed
	}
	mediaType, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil || !strings.HasPrefix(mediaType, "multipart/") {
		return nil, malformed
	}
	var parts []part
	for reader := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		next, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the closing boundary is missing
			return parts, nil
		} else if err != nil {
			return nil, malformed
		}
		body, err := io.ReadAll(next)
		if err != nil {
			return nil, malformed
		}
		parts = append(parts, part{header: next.Header, body: string(body)})
	}
}

// writeMIME gives the same text for the same parts, or each deploy would make a new template version.
func writeMIME(parts []part) string {
	boundary := "evenkeel-boundary"
	for _, p := range parts {
		for strings.Contains(p.body, boundary) {
			boundary += "-x"
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%q\n\n", boundary)
	for _, p := range parts {
		fmt.Fprintf(&text, "--%s\n", boundary)
		for _, key := range sortedKeys(p.header) {
			fmt.Fprintf(&text, "%s: %s\n", key, p.header.Get(key))
		}
		fmt.Fprintf(&text, "\n%s\n", p.body)
	}
	fmt.Fprintf(&text, "--%s--\n", boundary)
	return text.String()
}
