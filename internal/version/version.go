// Package version holds the release number of both programs.
package version

// Version is set by the linker in release builds.
var Version = "0.1.0"
