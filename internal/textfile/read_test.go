package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inFolder moves the test to a new folder that holds files.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		write(t, name, content)
	}
}

func write(t *testing.T, name, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o777))
	require.NoError(t, os.WriteFile(name, []byte(content), 0o666))
}

func TestSavedFormsGiveTheCleanText(t *testing.T) {
	const clean = "Grüße, 灯塔 \ufffd\n\nend\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	for _, saved := range []string{clean, byteOrderMark + clean, windows, byteOrderMark + windows, strings.ReplaceAll(clean, "\n", "\r")} {
		inFolder(t, map[string]string{"a.txt": saved})
		for path, name := range map[string]string{"a.txt": "a.txt", "-": "stdin", ".": "a.txt"} {
			files, skipped, err := Read(path, iotest.OneByteReader(strings.NewReader(saved)), Options{})
			require.NoError(t, err)
			assert.Equal(t, []File{{name, clean}}, files)
			assert.Empty(t, skipped)
		}
	}
}

func TestDecodeKeepsLineEndsAndAcceptsNothing(t *testing.T) {
	for _, text := range []string{"", " ", "a\r\nb\r"} {
		got, err := Decode("input", strings.NewReader(byteOrderMark+text))
		require.NoError(t, err)
		assert.Equal(t, text, got)
	}
}

func TestBadInputIsOneLine(t *testing.T) {
	const limit = 1 << 20
	for content, want := range map[string]string{
		"":                           "empty; give a file that holds text",
		byteOrderMark + " \r\n":      "empty but for whitespace; give a file that holds text",
		"\x89PNG\r\n\x1a\n\x00":      "binary or UTF-16 (a NUL byte on line 3); convert it to UTF-8 text",
		"\xff\xfeh\x00i\x00":         "binary or UTF-16 (a NUL byte on line 1); convert it to UTF-8 text",
		"\ufffd\ncaf\xe9 noir":       "not UTF-8 (byte 0xE9 on line 2); save it as UTF-8",
		"cut short \xe7\x81":         "not UTF-8 (byte 0xE7 on line 1); save it as UTF-8",
		strings.Repeat("灯", limit/2): "over the limit of 1 MiB; give a smaller part of it",
	} {
		inFolder(t, map[string]string{"a.txt": content})
		_, _, err := read("a.txt", nil, Options{}, limit)
		require.EqualError(t, err, "a.txt: "+want)
		_, _, err = read("-", strings.NewReader(content), Options{}, limit)
		require.EqualError(t, err, "stdin: "+want)
	}
	_, _, err := read("-", strings.NewReader(strings.Repeat("a", limit)), Options{}, limit)
	assert.NoError(t, err, "the limit itself is allowed")
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	inFolder(t, nil)
	_, _, err := Read("absent.txt", nil, Options{})
	require.EqualError(t, err, "absent.txt: no such file or folder; check the path")
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, _, err = Read("two\nlines", nil, Options{})
	require.ErrorContains(t, err, `"two\nlines": `)

	failing := func(start string) io.Reader {
		return io.MultiReader(strings.NewReader(start), iotest.ErrReader(errors.New("broken pipe")))
	}
	_, _, err = Read("-", failing("a start"), Options{})
	require.ErrorContains(t, err, "stdin: unreadable (broken pipe)")
	_, _, err = Read("-", failing("\x00"), Options{})
	require.ErrorContains(t, err, "binary", "reading stops at the first NUL")
}

func TestFolderIsReadWholeAndSkipsAreNamed(t *testing.T) {
	inFolder(t, map[string]string{
		"d/z.txt": "z", "d/sub/deep/b": "b", "d/a.md": "a",
		"d/.git/config": "x", "d/empty": "", "d/image": "\x00", "d/latin": "\xe9",
	})
	for _, path := range []string{"d", "d/", "./d"} {
		files, skipped, err := Read(filepath.FromSlash(path), nil, Options{})
		require.NoError(t, err)
		in := func(name string) string { return filepath.Join("d", name) }
		assert.Equal(t, []File{{in("a.md"), "a"}, {in("sub/deep/b"), "b"}, {in("z.txt"), "z"}}, files)
		assert.Equal(t, []Skipped{
			{in(".git"), "hidden", true},
			{in("empty"), "empty", false},
			{in("image"), "binary or UTF-16 (a NUL byte on line 1)", false},
			{in("latin"), "not UTF-8 (byte 0xE9 on line 1)", false},
		}, skipped)
	}
}

func TestLinksAreFollowedOnlyWhenNamed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making links takes a privilege")
	}
	inFolder(t, map[string]string{"d/a": "a", "outside": "x"})
	for link, target := range map[string]string{"broken": "absent", "loop": "loop", "out": "../outside", "same": "a"} {
		require.NoError(t, os.Symlink(target, "d/"+link))
	}
	files, skipped, err := Read("d", nil, Options{})
	require.NoError(t, err)
	assert.Equal(t, []File{{"d/a", "a"}}, files)
	assert.Equal(t, []Skipped{
		{"d/broken", "a broken link", false},
		{"d/loop", "a link that loops or cannot be followed", false},
		{"d/out", "a link that leaves the folder", false},
		{"d/same", `a link to "a" in the same folder`, false},
	}, skipped)

	files, _, err = Read("d/out", nil, Options{})
	require.NoError(t, err)
	assert.Equal(t, []File{{"d/out", "x"}}, files)
}

func TestFolderWithNoTextOrTooMuchIsRefused(t *testing.T) {
	half := strings.Repeat("a", 1<<19+1)
	inFolder(t, map[string]string{"images/a": "\x00", "large/a": half, "large/b": half})
	require.NoError(t, os.Mkdir("bare", 0o777))
	for path, want := range map[string]string{
		"bare":   "bare: the folder is empty",
		"images": "images: the folder holds no text (1 skipped",
		"large":  "large: over the limit of 1 MiB",
	} {
		files, _, err := read(path, nil, Options{}, 1<<20)
		require.ErrorContains(t, err, want)
		assert.Empty(t, files)
	}
}
