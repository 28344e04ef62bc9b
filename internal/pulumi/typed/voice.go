package typed

import (
	"strings"

	"github.com/evenkeel/evenkeel/internal/report"
)

// CamelCase is Pulumi's spelling of a name whose words are joined by hyphens.
func CamelCase(name string) string {
	words := strings.Split(name, "-")
	for i, word := range words[1:] {
		words[i+1] = capitalized(word)
	}
	return strings.Join(words, "")
}

// InputFor returns the path of the input that stands for a setting, if there is one.
func (c *Call) InputFor(setting report.Setting) (string, bool) {
	if path, renamed := c.paths[setting]; renamed {
		return path, true
	}
	path := CamelCase(string(setting))
	_, declared := c.shape.field(path[:strings.IndexAny(path+".", ".[")])
	return path, declared
}

// Setting implements report.Voice. A setting that is no input can only be given to the command line.
func (c *Call) Setting(name report.Setting, value string) string {
	path, declared := c.InputFor(name)
	switch {
	case !declared:
		return report.CommandLine{}.Setting(name, value)
	case value == "":
		return "`" + path + "`"
	}
	return "`" + path + ": " + value + "`"
}

// Again implements report.Voice.
func (*Call) Again() string { return "deploy again" }

// Tell shows notes as information, and the other findings as warnings.
func (c *Call) Tell(found ...report.Finding) {
	for _, finding := range found {
		if finding.Severity == report.Note {
			c.Info(finding.Spell(c))
		} else {
			c.Warn(finding.Spell(c))
		}
	}
}

// Refuse fails each finding on the input that it blames. It returns those that blame none.
func (v *Validation[I]) Refuse(found ...report.Finding) (unplaced report.Findings) {
	for _, finding := range found {
		if path, declared := v.InputFor(finding.Setting); declared {
			v.Fail(path, "%s", finding.Spell(&v.Call))
		} else {
			unplaced = append(unplaced, finding)
		}
	}
	return unplaced
}
