package wire

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"reflect"
	"strings"
	"time"
)

var timeType = reflect.TypeFor[time.Time]()

// xmlWriter writes the SDK's output types as the XML that they are read from.
type xmlWriter struct {
	bytes.Buffer
	ec2 bool
}

func (w *xmlWriter) tag(opening, name string) {
	w.WriteString(opening)
	w.WriteString(name)
	w.WriteByte('>')
}

func (w *xmlWriter) text(name, text string) {
	w.tag("<", name)
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '<' || r == '>' || r == '&' }) {
		_ = xml.EscapeText(w, []byte(text)) // Writing to memory cannot fail.
	} else {
		w.WriteString(text)
	}
	w.tag("</", name)
}

func (w *xmlWriter) fields(value reflect.Value) {
	for _, m := range membersOf(value.Type(), w.ec2) {
		if field := value.Field(m.index); !field.IsZero() || field.Kind() == reflect.Bool {
			w.element(m.reply, field)
		}
	}
}

func (w *xmlWriter) element(name string, value reflect.Value) {
	value = reflect.Indirect(value)
	switch {
	case value.Kind() == reflect.String:
		w.text(name, value.String())
	case value.Type() == timeType:
		w.text(name, value.Interface().(time.Time).UTC().Format("2006-01-02T15:04:05.000Z"))
	case value.Kind() == reflect.Struct:
		w.tag("<", name)
		w.fields(value)
		w.tag("</", name)
	case value.Kind() == reflect.Slice:
		item := "member"
		if w.ec2 {
			item = "item"
		}
		w.tag("<", name)
		for i := range value.Len() {
			w.element(item, value.Index(i))
		}
		w.tag("</", name)
	default:
		w.text(name, fmt.Sprint(value))
	}
}
