package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/divkv/divkv/internal/hub"
	"github.com/divkv/divkv/models"
	"github.com/divkv/divkv/tokenizer"
)

const randomPrefix = "random:"

// Pull downloads the newest revision of a Hugging Face model, verifies it, and returns its path.
func Pull(ctx context.Context, model string, progress func(Progress)) (string, error) {
	if strings.HasPrefix(model, randomPrefix) || isLocal(model) {
		return "", fmt.Errorf("%s is not a Hugging Face name, so there is nothing to pull", model)
	}
	return download(ctx, hub.Update, model, progress)
}

// OpenTokenizer returns the tokenizer of a model, named as in Options, and does not load its weights.
func OpenTokenizer(ctx context.Context, model string, progress func(Progress)) (*tokenizer.Tokenizer, error) {
	if model = cmp.Or(model, DefaultModel); !isLocal(model) && !strings.Contains(model, ":") {
		return fetchTokenizer(ctx, model, progress)
	}
	checkpoint, err := OpenCheckpoint(ctx, model, progress)
	if err != nil {
		return nil, err
	}
	t, err := checkpoint.Tokenizer()
	return t, errors.Join(err, checkpoint.Close())
}

// OpenCheckpoint opens a model, named as in Options, and downloads it first if it must.
func OpenCheckpoint(ctx context.Context, model string, progress func(Progress)) (*models.Checkpoint, error) {
	model = cmp.Or(model, DefaultModel)
	if shape, ok := strings.CutPrefix(model, randomPrefix); ok {
		return models.Random(shape)
	}
	if !isLocal(model) {
		var err error
		if model, err = download(ctx, hub.Fetch, model, progress); err != nil {
			return nil, err
		}
	}
	return models.Open(model)
}

// isLocal reports whether a model is a path: it exists, or no Hub name looks like it.
func isLocal(model string) bool {
	if _, err := os.Stat(model); !errors.Is(err, fs.ErrNotExist) && !strings.Contains(model, ":") || err == nil {
		return true
	}
	repo, _, _ := strings.Cut(model, ":")
	return filepath.IsAbs(model) || strings.HasPrefix(repo, ".") || strings.HasSuffix(repo, ".gguf") || strings.Count(repo, "/") > 1
}

type fetch func(context.Context, string, hub.Select, func(hub.Progress)) (string, error)

// download returns the folder of a checkpoint, or the path of a GGUF file.
func download(ctx context.Context, get fetch, model string, progress func(Progress)) (string, error) {
	repo, variant, _ := strings.Cut(model, ":")
	var chosen []string
	choose := func(files []string, read func(string) ([]byte, error)) (_ []string, err error) {
		chosen, err = models.Files(variant)(files, read)
		return chosen, err
	}
	dir, err := get(ctx, repo, choose, downloading(progress))
	if err != nil || variant == "" {
		return dir, err
	}
	return filepath.Join(dir, filepath.FromSlash(chosen[0])), nil
}

func downloading(progress func(Progress)) func(hub.Progress) {
	return func(p hub.Progress) {
		if progress != nil {
			progress(Progress{Task: p.File, Done: p.Done, Total: p.Total, Bytes: true})
		}
	}
}

// fetchTokenizer downloads that one file of a repository.
func fetchTokenizer(ctx context.Context, repo string, progress func(Progress)) (t *tokenizer.Tokenizer, err error) {
	const file = "tokenizer.json"
	_, err = hub.Fetch(ctx, repo, func(files []string, read func(string) ([]byte, error)) ([]string, error) {
		if !slices.Contains(files, file) {
			return nil, errors.New("it has no " + file + "; for a GGUF file add its type, as in OWNER/NAME:Q8_0")
		}
		data, err := read(file)
		if err == nil {
			t, err = tokenizer.New(data)
		}
		return []string{file}, err
	}, downloading(progress))
	return t, err
}
