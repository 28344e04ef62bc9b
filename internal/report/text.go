package report

import (
	"strconv"
	"strings"
)

// Voice is how one front names things.
type Voice interface {
	// Setting names a setting, with its value unless that is empty.
	Setting(name Setting, value string) string
	// Again tells the user to repeat what they did, such as "run it again".
	Again() string
}

// CommandLine is the voice of the evenkeel command. Logs and stored causes use it too.
type CommandLine struct{}

// Setting implements Voice.
func (CommandLine) Setting(name Setting, value string) string {
	return strings.TrimSpace("--" + string(name) + " " + value)
}

// Again implements Voice.
func (CommandLine) Again() string { return "run it again" }

// Term is a part of a text.
type Term interface{ Spell(Voice) string }

// Text is prose that may name settings.
type Text []Term

// Say puts each term in the place of a %s. The format has no other verbs, and a term is never read as one.
func Say(format string, terms ...Term) (text Text) {
	for i, words := range strings.SplitN(format, "%s", len(terms)+1) {
		if text = append(text, Words(words)); i < len(terms) {
			text = append(text, terms[i])
		}
	}
	return text
}

// Spell implements Term.
func (t Text) Spell(voice Voice) string {
	var spelled strings.Builder
	for _, term := range t {
		spelled.WriteString(term.Spell(voice))
	}
	return spelled.String()
}

// Words are the same in every voice.
type Words string

// Spell implements Term.
func (w Words) Spell(Voice) string { return string(w) }

// Number is a term for a whole number.
func Number(n int) Words { return Words(strconv.Itoa(n)) }

// Quoted is a term for a user's text, in quotes and with its escapes.
func Quoted(text string) Words { return Words(strconv.Quote(text)) }

// Setting is a setting's one name, in lower case with hyphens, such as "ready-timeout".
type Setting string

// Spell implements Term.
func (s Setting) Spell(voice Voice) string { return voice.Setting(s, "") }

// To is the setting with a value.
func (s Setting) To(value string) Term { return assignment{s, value} }

type assignment struct {
	setting Setting
	value   string
}

func (a assignment) Spell(voice Voice) string { return voice.Setting(a.setting, a.value) }

// Again is the advice to repeat the command or the deploy.
var Again Term = again{}

type again struct{}

func (again) Spell(voice Voice) string { return voice.Again() }

// Command is a run of the evenkeel command, which users of every front can paste. Words among its arguments are quoted for a shell.
func Command(arguments ...Term) Words {
	line := []string{"evenkeel"}
	for _, argument := range arguments {
		switch argument := argument.(type) {
		case Words:
			line = append(line, ShellWord(string(argument)))
		case assignment:
			line = append(line, CommandLine{}.Setting(argument.setting, ShellWord(argument.value)))
		default:
			line = append(line, argument.Spell(CommandLine{}))
		}
	}
	return Words(strings.Join(line, " "))
}
