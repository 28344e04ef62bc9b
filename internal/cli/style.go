package cli

import (
	"io"
	"os"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
)

var (
	styleHeading = lipgloss.NewStyle().Bold(true)
	styleGood    = lipgloss.NewStyle().Foreground(lipgloss.Green)
	styleWarning = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	styleBad     = lipgloss.NewStyle().Foreground(lipgloss.Red)
	styleFaint   = lipgloss.NewStyle().Faint(true)
)

// styled wraps a stream so that styles are dropped where it is no terminal, and colours under NO_COLOR.
func styled(stream io.Writer) io.Writer {
	return colorprofile.NewWriter(stream, os.Environ())
}
