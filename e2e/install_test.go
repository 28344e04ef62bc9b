package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/evenkeel/evenkeel/e2e/internal/tools"
	"github.com/evenkeel/evenkeel/internal/version"
	"github.com/evenkeel/evenkeel/tools/manual"
)

const installPage = "docs/install.md"

// installBy follows the whole page but for the other way to install, with nothing of the checkout on the PATH.
func installBy(r *reader, otherWay, release string) {
	t := r.t
	r.env = append(r.env, "PATH="+filepath.Dir(tools.Path(t, "pulumi"))+string(os.PathListSeparator)+os.Getenv("PATH"), "PULUMI_IGNORE_AMBIENT_PLUGINS=true")
	page := manualPages(t)[installPage]
	blocks := slices.DeleteFunc(slices.Clone(page.Blocks), func(block manual.Block) bool { return block.Heading == otherWay })
	if len(blocks) == len(page.Blocks) {
		t.Fatalf("%s has no commands under %q", installPage, otherWay)
	}
	here := strings.NewReplacer(version.Version, release, "linux-amd64", runtime.GOOS+"-"+runtime.GOARCH)
	for i := range blocks {
		blocks[i].Text = here.Replace(blocks[i].Text)
	}
	transcript := r.follow(stepsOf(t, blocks...))
	for _, want := range []string{
		"evenkeel version " + release + "\n",
		"A bad image is rolled back",
		"6 of 6 instances: version 1 -> 2",
		// `evenkeel status` asks the simulator itself.
		"6 on workers version 2",
		"evenkeel-" + release,
	} {
		if !strings.Contains(transcript, want) {
			t.Errorf("the transcript lacks %q", want)
		}
	}
}

func TestInstallFromARelease(t *testing.T) {
	t.Parallel()
	// Not the source's version, so only the linker can have put it there.
	const release = "9.8.7"
	r, dist := newReader(t), filepath.Join(t.TempDir(), "dist")
	sdkRun(t, tools.Root(), nil, "make", "archive", "VERSION="+release, "DIST="+dist)
	r.prepare(fmt.Sprintf("cp %[1]s/*.tar.gz %[1]s/checksums.txt .", dist))

	name := fmt.Sprintf("evenkeel-v%s-%s-%s", release, runtime.GOOS, runtime.GOARCH)
	var summed []string
	for line := range strings.Lines(readText(t, r.dir, "checksums.txt")) {
		summed = append(summed, strings.Fields(line)[1])
	}
	if diff := cmp.Diff([]string{name + ".tar.gz", "pulumi-resource-" + name + ".tar.gz"}, summed); diff != "" {
		t.Fatal(diff)
	}
	installBy(r, "From a clone", release)

	for file, want := range map[string]string{
		"LICENSE": "Apache License", "docs/reference/commands.md": "## roll",
		"completions/evenkeel.bash": "# bash completion", "completions/_evenkeel": "#compdef evenkeel",
		"completions/evenkeel.fish": "# fish completion", "completions/evenkeel.ps1": "# powershell completion",
	} {
		if !strings.Contains(readText(t, filepath.Join(r.dir, name), file), want) {
			t.Errorf("the archive's %s lacks %q", file, want)
		}
	}
}

func TestInstallFromAClone(t *testing.T) {
	t.Parallel()
	r, repository := newReader(t), t.TempDir()
	r.useGo()
	// A repository of the working tree, so that changes are tested before they are committed.
	git := "git --git-dir=" + repository + " --work-tree=" + tools.Root() + " -c user.name=test -c user.email=test@example.com "
	r.prepare("git init --quiet --bare " + repository + "\n" + git + "add --all\n" + git + "commit --quiet --message=test")
	r.env = append(r.env, "REPOSITORY=file://"+repository)
	installBy(r, "From a release", version.Version)
}
