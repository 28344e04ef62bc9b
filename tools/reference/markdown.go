package main

import (
	"regexp"
	"strings"

	"github.com/evenkeel/evenkeel/tools/manual"
)

// page is Markdown, as its paragraphs.
type page []string

func newPage(title string) *page {
	return &page{"<!-- Written by `make generate`. Do not edit. -->", "# " + title}
}

func (p *page) add(paragraphs ...string) { *p = append(*p, paragraphs...) }

func (p *page) String() string { return strings.Join(*p, "\n\n") + "\n" }

func (p *page) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	lines := []string{tableRow(header), strings.Repeat("|---", len(header)) + "|"}
	for _, row := range rows {
		lines = append(lines, tableRow(row))
	}
	p.add(strings.Join(lines, "\n"))
}

var inCell = strings.NewReplacer("|", `\|`, "\n", " ")

func tableRow(cells []string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + inCell.Replace(cell) + " |"
	}
	return row
}

func code(text string) string { return "`" + text + "`" }

func fenced(language, text string) string { return "```" + language + "\n" + text + "\n```" }

func link(text, heading string) string { return "[" + text + "](#" + manual.Anchor(heading) + ")" }

// special matches a span of code, a quoted command, a word that a renderer would alter or make a link of, or one character of markup.
var special = regexp.MustCompile("`[^`]*`|\\B'[^'`\n]+'\\B|https?://[^\\s`]*[^\\s`.,]|\\B--[a-z][a-z-]*|[\\\\*<\\[$~]|\\b_|_\\b")

// prose keeps plain text from being read as Markdown, except for its spans of code.
func prose(text string) string {
	return special.ReplaceAllStringFunc(text, func(match string) string {
		switch {
		case len(match) == 1:
			return `\` + match
		case match[0] == '`':
			return match
		default:
			return code(strings.Trim(match, "'"))
		}
	})
}
