package manual

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
)

// BrokenLinks lists the relative links that lead to no file, or to no heading in it.
func BrokenLinks(checkout fs.FS, pages []Page) (broken []string) {
	anchors := map[string][]string{}
	for _, page := range pages {
		anchors[page.Path] = page.Anchors
	}
	for _, page := range pages {
		for _, link := range page.Links {
			target, err := url.Parse(link)
			if err == nil && target.IsAbs() {
				continue
			}
			if err != nil || !resolves(checkout, page.Path, target, anchors) {
				broken = append(broken, fmt.Sprintf("%s: %s", page.Path, link))
			}
		}
	}
	return broken
}

func resolves(checkout fs.FS, from string, target *url.URL, anchors map[string][]string) bool {
	file := from
	if target.Path != "" {
		file = path.Join(path.Dir(from), target.Path)
	}
	_, err := fs.Stat(checkout, file)
	return err == nil && (target.Fragment == "" || slices.Contains(anchors[file], target.Fragment))
}
