package logs

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
)

// StandardInput is the path that stands for standard input.
const StandardInput = "-"

var (
	// verboseName is what `pulumi -v` and its plugins call their files: PROGRAM.HOST.USER.log.LEVEL.DATE-TIME.PID.
	verboseName = regexp.MustCompile(`^pulumi(?:-(language|resource|analyzer|converter|tool)-([^.]+))?\..*\.log\.([A-Z]+)\.(\d{8}-\d{6})\.(\d+)(?:\.gz)?$`)
	// automaticName is what Pulumi calls the log that it keeps of every command, after itself or after the stack.
	automaticName = regexp.MustCompile(`^.+-\d{8}T\d{6}(?:-.+)?\.log$`)
)

// Selection is the files to read.
type Selection struct {
	files []file
	notes []string
}

type file struct {
	path string
	// found means that it came from a folder, where not everything need be a log.
	found    bool
	modified time.Time
	// These come from the name of a file that -v made.
	source, severity, process string
	started                   time.Time
}

func describe(path string, info fs.FileInfo, found bool) file {
	f := file{path: path, found: found, modified: info.ModTime()}
	if name := verboseName.FindStringSubmatch(filepath.Base(path)); name != nil {
		f.source, f.severity, f.process = strings.Replace(name[1], "resource", "provider", 1)+":"+name[2], name[3], name[2]+name[5]
		if name[1] == "" {
			f.source = sourceEngine
		}
		f.started, _ = time.ParseInLocation("20060102-150405", name[4], time.Local) // a wrong date sorts first
	} else if automaticName.MatchString(filepath.Base(path)) && filepath.Base(filepath.Dir(path)) == "logs" {
		f.source = sourceEngine
	}
	return f
}

func (f file) isVerbose() bool   { return f.severity != "" }
func (f file) isAutomatic() bool { return f.source != "" && !f.isVerbose() }

// Select lists the given files, and those in the given folders. Of the Pulumi runs in a folder it takes the newest,
// unless allRuns is set.
func Select(paths []string, allRuns bool) (Selection, error) {
	var selection Selection
	for _, path := range paths {
		if path == StandardInput {
			selection.files = append(selection.files, file{path: path, modified: time.Now()})
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return Selection{}, err
		}
		if !info.IsDir() {
			selection.files = append(selection.files, describe(path, info, false))
			continue
		}
		files, err := selection.walk(path)
		if err != nil {
			return Selection{}, err
		}
		if len(files) == 0 {
			return Selection{}, NothingToReadError(path + " holds no files")
		}
		selection.add(files, allRuns)
	}
	selection.tidy()
	return selection, nil
}

// SelectDefault looks in Pulumi's own log folder, and in the temporary folder, where -v puts its files.
func SelectDefault(pulumiHome, temporary string, allRuns bool) (Selection, error) {
	automatic := filepath.Join(pulumiHome, "logs")
	var files []file
	for _, folder := range []string{automatic, temporary} {
		entries, _ := os.ReadDir(folder) // a folder that is missing holds no logs
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				if f := describe(filepath.Join(folder, entry.Name()), info, true); f.source != "" {
					files = append(files, f)
				}
			}
		}
	}
	if len(files) == 0 {
		return Selection{}, NothingToReadError("there are no Pulumi logs in " + automatic + " or " + temporary)
	}
	var selection Selection
	selection.add(files, allRuns)
	selection.tidy()
	return selection, nil
}

// NothingToReadError says why there are no logs, so that a front can add how to make some.
type NothingToReadError string

func (e NothingToReadError) Error() string { return string(e) }

// The settings that advice names.
const (
	settingAllRuns report.Setting = "all-runs"
	settingBundle  report.Setting = "bundle"
	settingFull    report.Setting = "full"
	settingJSON    report.Setting = "json"
)

// walk passes over links, since glog leaves one to each program's newest file.
func (s *Selection) walk(folder string) ([]file, error) {
	var files []file
	root := folder + string(filepath.Separator) // follows the folder itself if that is a link
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && path == root:
			return err
		case err != nil:
			s.notes = append(s.notes, "Left out: "+err.Error())
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.Type().IsRegular():
			if info, err := entry.Info(); err == nil {
				files = append(files, describe(path, info, true))
			}
		}
		return nil
	})
	return files, err
}

func (s *Selection) add(files []file, allRuns bool) {
	if !allRuns {
		all := len(files)
		if files = newestRun(files); len(files) < all {
			s.notes = append(s.notes, report.Noted("Only the newest run was read. %s adds %s from Pulumi's other runs.",
				settingAllRuns, report.Words(report.Count(all-len(files), "file"))).Error())
		}
	}
	s.files = append(s.files, files...)
}

// newestRun keeps the last engine's file with the plugins' files that began after it, or else the last automatic log.
// Files that are not Pulumi's stay.
func newestRun(files []file) []file {
	// A run under -v also leaves an automatic log, which is encrypted and closed a moment later.
	const sameRun = 5 * time.Second
	var engine, automatic file
	for _, f := range files {
		switch {
		case f.isAutomatic() && f.modified.After(automatic.modified):
			automatic = f
		case f.isVerbose() && f.source == sourceEngine && cmp.Or(f.started.Compare(engine.started), f.modified.Compare(engine.modified)) > 0:
			engine = f
		}
	}
	useAutomatic := automatic.modified.After(engine.modified.Add(sameRun))
	return slices.DeleteFunc(files, func(f file) bool {
		switch {
		case f.isAutomatic():
			return !useAutomatic || f.path != automatic.path
		case f.isVerbose():
			return useAutomatic || f.started.Before(engine.started) || (f.source == sourceEngine && f.process != engine.process)
		}
		return false
	})
}

// tidy drops what would be read twice, and puts the engine first: its records give the run's time zone.
func (s *Selection) tidy() {
	// glog copies each warning and error into files of their own.
	complete := map[string]bool{}
	for _, f := range s.files {
		complete[f.process] = complete[f.process] || f.severity == "INFO"
	}
	seen := map[string]bool{}
	s.files = slices.DeleteFunc(s.files, func(f file) bool {
		target, _ := filepath.EvalSymlinks(f.path) // a path that leads nowhere stands for itself
		path := cmp.Or(target, f.path)
		repeated := seen[path]
		seen[path] = true
		return repeated || (f.isVerbose() && f.severity != "INFO" && complete[f.process])
	})
	rank := func(f file) int {
		if f.source == sourceEngine {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(s.files, func(x, y file) int { return cmp.Or(rank(x)-rank(y), x.started.Compare(y.started)) })
}
