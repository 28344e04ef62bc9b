package report

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

// Count gives "1 instance" or "3 instances".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Few lists the first names and counts the rest.
func Few(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// ShellWord quotes a name where it must be, so that a command that we print can be pasted.
func ShellWord(name string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/@+="
	if name != "" && strings.Trim(name, plain) == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

// Nearest returns the candidate that the fewest slips of the keyboard turn into text, and their number. Case does not count.
func Nearest(text string, candidates []string) (best string, slips int) {
	for _, candidate := range candidates {
		if distance := levenshtein.Distance(strings.ToLower(text), strings.ToLower(candidate), nil); best == "" || distance < slips {
			best, slips = candidate, distance
		}
	}
	return best, slips
}
