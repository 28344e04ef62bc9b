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
		switch field := value.Field(m.index); {
		case field.IsZero() && field.Kind() != reflect.Bool:
		case field.Kind() == reflect.Slice:
			w.tag("<", m.reply)
			for i := range field.Len() {
				w.element(m.item, field.Index(i))
			}
			w.tag("</", m.reply)
		default:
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
	default:
		w.text(name, fmt.Sprint(value))
	}
}
