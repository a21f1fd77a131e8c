package models

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Chooser picks the files to download from a repository's. It may read small ones to decide.
type Chooser = func(files []string, read func(name string) ([]byte, error)) ([]string, error)

// AnyFiles is Files, and also takes the repository of a cross-encoder or of a LoRA.
func AnyFiles(variant string) Chooser {
	if variant != "" {
		return Files(variant)
	}
	return func(files []string, read func(string) ([]byte, error)) ([]string, error) {
		if isLoRA(files) {
			return LoRAFiles(files, read)
		}
		var kind struct {
			Family string `json:"model_type"`
		}
		if data, err := read(configFile); err == nil && parseJSON(data, &kind) == nil && kind.Family == "bert" {
			return BERTFiles(files, read)
		}
		return chooseSafetensors(files, read)
	}
}

// Files returns a function that chooses which files of a Hub repository to download. With no
// variant it takes the safetensors checkpoint, and refuses an unsupported one from its settings
// alone. A variant such as "Q8_0", or a whole file name, takes that GGUF file only, or all its parts.
func Files(variant string) Chooser {
	if variant == "" {
		return chooseSafetensors
	}
	return func(files []string, _ func(string) ([]byte, error)) ([]string, error) {
		return chooseGGUF(ggufFiles(files), variant)
	}
}

func chooseSafetensors(files []string, read func(name string) ([]byte, error)) ([]string, error) {
	if gguf := ggufFiles(files); len(gguf) > 0 && !slices.Contains(files, weightsFile) && !slices.Contains(files, indexFile) {
		return nil, fmt.Errorf("it holds GGUF files; add a type to its name, as in OWNER/NAME:Q8_0, to pick from %s", listFiles(gguf))
	}
	found, err := survey(files, read)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(files, tokenizerFile) {
		return nil, errNoTokenizer
	}
	if err := checkTemplateIsKnown(files, read); err != nil {
		return nil, err
	}
	chosen := slices.Concat([]string{configFile, tokenizerFile}, optionalFiles(files, read, generationFile), chatFiles(files, read))
	if found.index {
		chosen = append(chosen, indexFile)
	}
	return append(chosen, found.shards...), nil
}

// TokenizerFiles is Files, but takes only what OpenTokenizer reads.
func TokenizerFiles(variant string) Chooser {
	if variant != "" {
		return Files(variant)
	}
	return func(files []string, read func(string) ([]byte, error)) ([]string, error) {
		if !slices.Contains(files, tokenizerFile) {
			return nil, errors.New("it has no " + tokenizerFile + "; for a GGUF file add its type, as in OWNER/NAME:Q8_0")
		}
		return append(chatFiles(files, read), tokenizerFile), nil
	}
}

// chatFiles returns the files that name a tokenizer's special tokens and hold its template.
func chatFiles(files []string, read func(name string) ([]byte, error)) []string {
	chosen := optionalFiles(files, read, tokenizerConfigFile, templateFile)
	if readsSpecialTokens(read) {
		chosen = append(chosen, specialTokensFile)
	}
	return chosen
}

// optionalFiles returns those of the names that a repository has. Trying to read the others lets a
// cache that knows of only some files ask for them.
func optionalFiles(files []string, read func(name string) ([]byte, error), names ...string) (present []string) {
	for _, name := range names {
		if slices.Contains(files, name) {
			present = append(present, name)
		} else {
			_, _ = read(name) // the model works without it
		}
	}
	return present
}

// checkTemplateIsKnown fails if no chat template is at hand and it cannot be told that there is none.
// Without its template, a chat model is prompted as plain text, and answers badly.
func checkTemplateIsKnown(files []string, read func(name string) ([]byte, error)) error {
	if slices.Contains(files, templateFile) {
		return nil
	}
	settings, err := read(tokenizerConfigFile)
	var chat struct {
		Template any `json:"chat_template"`
	}
	if err == nil && parseJSON(settings, &chat) == nil && chat.Template != nil {
		return nil
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		_, err = read(templateFile)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("its chat template may be missing: %w", err)
	}
	return nil
}

// ggufFiles leaves out projectors, which hold the vision half of a model.
func ggufFiles(files []string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(name string) bool {
		name = strings.ToLower(name)
		return path.Ext(name) != ".gguf" || strings.Contains(name, "mmproj")
	})
}

// lackingType matches the variants that are named for a type which the kernels lack.
var lackingType = regexp.MustCompile(`(?i)^(IQ[123]|IQ4_XS|TQ\d|Q1_|Q2_0|MXFP4|NVFP4)`)

func chooseGGUF(files []string, variant string) ([]string, error) {
	switch {
	case len(files) == 0:
		return nil, fmt.Errorf("it has no GGUF files; leave out %q to use its safetensors", ":"+variant)
	case lackingType.MatchString(variant):
		return nil, fmt.Errorf("GGUF type %.32q is not supported; use Q8_0, Q6_K, Q5_K_M, Q4_K_M, Q4_0 or F16", variant)
	}
	want := strings.TrimSuffix(strings.ToLower(variant), ".gguf")
	models := ggufModels(files)
	var matches []string
	for _, name := range slices.Sorted(maps.Keys(models)) {
		before, ok := strings.CutSuffix(strings.TrimSuffix(strings.ToLower(name), ".gguf"), want)
		switch {
		case ok && before == "", slices.Contains(models[name], variant):
			return models[name], nil
		case ok && strings.ContainsAny(before[len(before)-1:], "-._/"):
			matches = append(matches, name)
		}
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("it has no %.64q file; pick from %s", variant, listFiles(files))
	case 1:
		return models[matches[0]], nil
	}
	return nil, fmt.Errorf("%.64q fits several files; put one of their names after the colon: %s", variant, listFiles(matches))
}

// ggufModels returns the files of each model, by the name that it has as one file. Where a repository
// offers one both whole and split, the whole one is taken.
func ggufModels(files []string) map[string][]string {
	models := map[string][]string{}
	for _, file := range files {
		if match := splitName.FindStringSubmatch(file); match == nil {
			models[file] = []string{file}
		} else if name := match[1] + match[3]; models[name] == nil {
			models[name] = splitParts(file)
		}
	}
	return models
}

func listFiles(files []string) string {
	const most = 12
	list := strings.Trim(fmt.Sprintf("%.120q", files[:min(len(files), most)]), "[]")
	if len(files) > most {
		list += fmt.Sprintf(" and %d more", len(files)-most)
	}
	return list
}
