package models

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Files returns a function that chooses which files of a Hub repository to download. With no
// variant it takes the safetensors checkpoint, and refuses an unsupported one from its settings
// alone. A variant such as "Q8_0", or a whole file name, takes that GGUF file only.
func Files(variant string) func(files []string, read func(name string) ([]byte, error)) ([]string, error) {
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
	chosen := []string{configFile, tokenizerFile}
	for _, name := range []string{generationFile, tokenizerConfigFile, specialTokensFile, templateFile} {
		if slices.Contains(files, name) {
			chosen = append(chosen, name)
		}
	}
	if found.index {
		chosen = append(chosen, indexFile)
	}
	return append(chosen, found.shards...), nil
}

// ggufFiles leaves out projectors, which hold the vision half of a model.
func ggufFiles(files []string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(name string) bool {
		name = strings.ToLower(name)
		return path.Ext(name) != ".gguf" || strings.Contains(name, "mmproj")
	})
}

var (
	splitSuffix = regexp.MustCompile(`-\d{5}-of-\d{5}$`)
	// lackingType matches the variants that are named for a type which the kernels lack.
	lackingType = regexp.MustCompile(`(?i)^(IQ\d|TQ\d|Q[123]_|Q4_1|MXFP4|NVFP4)`)

	errSplit = errors.New("a GGUF model in several files is not supported; join them with llama-gguf-split --merge")
)

func chooseGGUF(files []string, variant string) ([]string, error) {
	switch {
	case len(files) == 0:
		return nil, fmt.Errorf("it has no GGUF files; leave out %q to use its safetensors", ":"+variant)
	case lackingType.MatchString(variant):
		return nil, fmt.Errorf("GGUF type %.32q is not supported; use Q8_0, Q6_K, Q5_K_M, Q4_K_M, Q4_0 or F16", variant)
	}
	want := strings.TrimSuffix(strings.ToLower(variant), ".gguf")
	var matches []string
	for _, file := range files {
		stem := strings.TrimSuffix(strings.ToLower(file), ".gguf")
		whole := splitSuffix.ReplaceAllString(stem, "")
		before, ok := strings.CutSuffix(whole, want)
		switch {
		case !ok || before != "" && !strings.ContainsAny(before[len(before)-1:], "-._/"):
		case whole != stem:
			// Some repositories offer a type both whole and split.
			if !slices.ContainsFunc(files, func(f string) bool { return strings.EqualFold(f, whole+".gguf") }) {
				return nil, errSplit
			}
		case before == "":
			return []string{file}, nil
		default:
			matches = append(matches, file)
		}
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("it has no %.64q file; pick from %s", variant, listFiles(files))
	case 1:
		return matches, nil
	}
	return nil, fmt.Errorf("%.64q fits several files; put one of their names after the colon: %s", variant, listFiles(matches))
}

func listFiles(files []string) string {
	const most = 12
	list := strings.Trim(fmt.Sprintf("%.120q", files[:min(len(files), most)]), "[]")
	if len(files) > most {
		list += fmt.Sprintf(" and %d more", len(files)-most)
	}
	return list
}
