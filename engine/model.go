package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/divkv/divkv/internal/hub"
	"github.com/divkv/divkv/models"
	"github.com/divkv/divkv/tokenizer"
)

const randomPrefix = "random:"

// Pull downloads the newest commit of a Hugging Face model, reranker or LoRA, named as in Options.
// It verifies the files, and returns their path.
func Pull(ctx context.Context, model string, progress func(Progress)) (string, error) {
	if strings.HasPrefix(model, randomPrefix) || isLocal(model) {
		return "", fmt.Errorf("%s is not a Hugging Face name, so there is nothing to pull", model)
	}
	return download(ctx, hub.Update, model, models.AnyFiles, progress)
}

// OpenTokenizer returns the tokenizer of a model, named as in Options, and does not load its weights.
func OpenTokenizer(ctx context.Context, model string, progress func(Progress)) (*tokenizer.Tokenizer, error) {
	if model = cmp.Or(model, DefaultModel); !strings.HasPrefix(model, randomPrefix) {
		path, err := locate(ctx, model, models.TokenizerFiles, progress)
		if err != nil {
			return nil, err
		}
		return models.OpenTokenizer(path)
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
	path, err := locate(ctx, model, models.Files, progress)
	if err != nil {
		return nil, err
	}
	return models.Open(path)
}

// MergeLoRA merges a LoRA, named as in Options, into a checkpoint that has just been opened. It
// downloads it first if it must. An empty name changes nothing.
func MergeLoRA(ctx context.Context, checkpoint *models.Checkpoint, lora string, progress func(Progress)) error {
	if lora == "" {
		return nil
	}
	dir, err := locateLoRA(ctx, lora, progress)
	if err != nil {
		return err
	}
	return checkpoint.MergeLoRA(dir)
}

// openModel opens the options' model with their LoRA. Where they name only a LoRA, it sets the model
// to the one that the LoRA was trained on.
func openModel(ctx context.Context, o *Options) (*models.Checkpoint, error) {
	if o.Model == "" && o.LoRA != "" {
		dir, err := locateLoRA(ctx, o.LoRA, o.Progress)
		if err != nil {
			return nil, err
		}
		if o.Model, err = models.LoRABase(dir); err != nil {
			return nil, err
		}
		if o.Model == "" {
			return nil, fmt.Errorf("%s does not say which model it was trained on; name the model", o.LoRA)
		}
	}
	checkpoint, err := OpenCheckpoint(ctx, o.Model, o.Progress)
	if err != nil {
		return nil, err
	}
	if err := MergeLoRA(ctx, checkpoint, o.LoRA, o.Progress); err != nil {
		return nil, errors.Join(err, checkpoint.Close())
	}
	return checkpoint, nil
}

// locate returns the path of a model, and downloads it first if it must.
func locate(ctx context.Context, model string, files func(string) models.Chooser, progress func(Progress)) (string, error) {
	if isLocal(model) {
		return model, nil
	}
	return download(ctx, hub.Fetch, model, files, progress)
}

func locateLoRA(ctx context.Context, lora string, progress func(Progress)) (dir string, err error) {
	if isLocal(lora) {
		return lora, nil
	}
	return hub.Fetch(ctx, lora, models.LoRAFiles, downloading(progress))
}

// lasting returns the name of a model or a LoRA in a form that holds from any working folder.
func lasting(name string) (string, error) {
	if name == "" || !isLocal(name) {
		return name, nil
	}
	return filepath.Abs(name)
}

func isLocal(model string) bool { return hub.IsPath(model) }

// cutVariant takes the GGUF type from a Hub name, before or after its revision.
func cutVariant(model string) (name, variant string) {
	name, variant, _ = strings.Cut(model, ":")
	if variant, revision, pinned := strings.Cut(variant, "@"); pinned {
		return name + "@" + revision, variant
	}
	return name, variant
}

type fetch func(context.Context, string, hub.Select, func(hub.Progress)) (string, error)

// download returns the folder of a checkpoint, or the path of a GGUF file or of its first part.
func download(ctx context.Context, get fetch, model string, files func(string) models.Chooser, progress func(Progress)) (string, error) {
	name, variant := cutVariant(model)
	var chosen []string
	choose := func(listed []string, read func(string) ([]byte, error)) (_ []string, err error) {
		chosen, err = files(variant)(listed, read)
		return chosen, err
	}
	dir, err := get(ctx, name, choose, downloading(progress))
	if err != nil || variant == "" {
		return dir, err
	}
	return filepath.Join(dir, filepath.FromSlash(chosen[0])), nil
}

func downloading(progress func(Progress)) func(hub.Progress) {
	report := inBytes(progress)
	return func(p hub.Progress) { report(p.File, p.Done, p.Total) }
}
