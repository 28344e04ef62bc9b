// Package manual reads the project's Markdown and its command tree, so that tests can hold one against the other.
//
// A block marked sh is run by the end-to-end tests. One marked bash cannot be, and is only parsed.
package manual

import (
	"bytes"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Page is one Markdown file.
type Page struct {
	// Path is from the top of the checkout.
	Path   string
	Blocks []Block
	// Spans holds the code inside sentences and tables.
	Spans []string
	// Links holds where each link and image leads, and Anchors the names that GitHub gives the headings.
	Links, Anchors []string
}

// Block is a fenced block of code.
type Block struct {
	Language, Text string
	// Heading is the nearest one above, and Line the first of Text.
	Heading string
	Line    int
}

// Read returns the pages of a checkout.
func Read(checkout fs.FS) ([]Page, error) {
	var pages []Page
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*.md", "examples/*/*.md"} {
		paths, err := fs.Glob(checkout, pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			source, err := fs.ReadFile(checkout, path)
			if err != nil {
				return nil, err
			}
			pages = append(pages, parsePage(path, source))
		}
	}
	return pages, nil
}

func parsePage(path string, source []byte) Page {
	page, heading, seen := Page{Path: path}, "", map[string]int{}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	visit(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Heading:
			heading = plain(node, source)
			anchor := Anchor(heading)
			if seen[anchor]++; seen[anchor] > 1 {
				anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
			}
			page.Anchors = append(page.Anchors, anchor)
		case *ast.FencedCodeBlock:
			if lines := node.Lines(); lines.Len() > 0 {
				page.Blocks = append(page.Blocks, Block{
					Language: string(node.Language(source)), Text: string(lines.Value(source)),
					Heading: heading, Line: 1 + bytes.Count(source[:lines.At(0).Start], []byte("\n")),
				})
			}
		case *ast.CodeSpan:
			page.Spans = append(page.Spans, plain(node, source))
		case *ast.Link:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.Image:
			page.Links = append(page.Links, string(node.Destination))
		}
	})
	return page
}

func visit(node ast.Node, each func(ast.Node)) {
	each(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		visit(child, each)
	}
}

func plain(parent ast.Node, source []byte) (words string) {
	visit(parent, func(node ast.Node) {
		if piece, ok := node.(*ast.Text); ok {
			words += string(piece.Value(source))
		}
	})
	return words
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// Anchor is GitHub's name for the first heading with this text.
func Anchor(heading string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}
