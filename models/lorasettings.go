package models

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
)

// The files of an adapter that PEFT saved.
const (
	loraConfigFile  = "adapter_config.json"
	loraWeightsFile = "adapter_model.safetensors"
)

const mergeWithPEFT = "merge it with PEFT's merge_and_unload, and give the result as the model"

// LoRAFiles chooses which files of a Hub repository MergeLoRA needs, and refuses an unsupported
// adapter from its settings alone.
func LoRAFiles(files []string, read func(name string) ([]byte, error)) ([]string, error) {
	if _, err := surveyLoRA(files, read); err != nil {
		return nil, err
	}
	return slices.Concat([]string{loraConfigFile, loraWeightsFile}, optionalFiles(files, read, tokenizerFile), chatFiles(files, read)), nil
}

// isLoRA is true of an adapter even if the settings of its model were saved beside it.
func isLoRA(files []string) bool {
	return slices.Contains(files, loraConfigFile) && !slices.Contains(files, weightsFile) && !slices.Contains(files, indexFile)
}

// loraSettings is what of adapter_config.json the tensors cannot tell. They give each module's rank.
type loraSettings struct {
	Base       string        `json:"base_model_name_or_path"`
	Revision   string        `json:"revision"`
	Alpha      float64       `json:"lora_alpha"`
	Alphas     alphaPatterns `json:"alpha_pattern"`
	Stabilised bool          `json:"use_rslora"`
}

// unmergeable is the settings that make an adapter more than a sum, and what each does.
var unmergeable = map[string]string{
	"alora_invocation_tokens": "acts only after certain tokens",
	"arrow_config":            "routes tokens among adapters",
	"kasa_config":             "changes the model's weights before it adds to them",
	"layer_replication":       "adds layers",
	"lora_bias":               "adds biases",
	"target_parameters":       "acts on parameters outside modules",
	"trainable_token_indices": "trains single tokens",
	"use_bdlora":              "has block-diagonal factors",
	"use_qalora":              "pools its inputs",
}

func surveyLoRA(files []string, read func(name string) ([]byte, error)) (*loraSettings, error) {
	if !slices.Contains(files, loraConfigFile) {
		return nil, fmt.Errorf("it has no %s, so it is not a LoRA that PEFT saved", loraConfigFile)
	}
	data, err := read(loraConfigFile)
	if err != nil {
		return nil, err
	}
	settings, err := parseLoRASettings(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", loraConfigFile, err)
	}
	if !slices.Contains(files, loraWeightsFile) {
		return nil, fmt.Errorf("it has no %s; download it, or save the adapter as safetensors", loraWeightsFile)
	}
	return settings, nil
}

func parseLoRASettings(data []byte) (*loraSettings, error) {
	var all map[string]any
	if err := parseJSON(data, &all); err != nil {
		return nil, err
	}
	if kind, _ := all["peft_type"].(string); kind != "LORA" {
		return nil, fmt.Errorf("peft_type is %.40q, and only LORA is supported; %s", kind, mergeWithPEFT)
	}
	if task := all["task_type"]; task != nil && task != "CAUSAL_LM" {
		return nil, fmt.Errorf("task_type is %.40q; give an adapter for CAUSAL_LM", fmt.Sprint(task))
	}
	for _, key := range slices.Sorted(maps.Keys(unmergeable)) {
		if !slices.Contains([]string{"<nil>", "false", "[]", "map[]"}, fmt.Sprint(all[key])) {
			return nil, fmt.Errorf("an adapter that %s (%s) is not supported", unmergeable[key], key)
		}
	}
	// PiSSA, OLoRA, CorDA, LoftQ and others take from the weights what the factors start as.
	if start, named := all["init_lora_weights"].(string); named && !slices.Contains([]string{"gaussian", "eva", "orthogonal"}, start) {
		return nil, fmt.Errorf("with init_lora_weights %.40q it may have been trained on changed weights; %s", start, mergeWithPEFT)
	}
	settings := &loraSettings{Alpha: 8}
	return settings, parseJSON(data, settings)
}

// scale returns what multiplies the product of a module's factors.
func (s *loraSettings) scale(module string, rank int) float32 {
	alpha := s.Alpha
	if i := slices.IndexFunc(s.Alphas, func(p alphaPattern) bool { return p.modules.MatchString(module) }); i >= 0 {
		alpha = s.Alphas[i].alpha
	}
	if s.Stabilised {
		return float32(alpha / math.Sqrt(float64(rank)))
	}
	return float32(alpha / float64(rank))
}

// alphaPatterns keeps the order of a JSON object, since the first pattern that matches counts.
type alphaPatterns []alphaPattern

type alphaPattern struct {
	modules *regexp.Regexp
	alpha   float64
}

// maxAlphaPatterns allows one for each matrix of the largest models.
const maxAlphaPatterns = 2048

func (p *alphaPatterns) UnmarshalJSON(data []byte) error {
	d := json.NewDecoder(bytes.NewReader(data))
	if open, _ := d.Token(); open != nil && open != json.Delim('{') {
		return errors.New("alpha_pattern is not an object")
	}
	for d.More() {
		if len(*p) == maxAlphaPatterns {
			return fmt.Errorf("alpha_pattern is over the limit of %d entries", maxAlphaPatterns)
		}
		key, err := d.Token()
		if err != nil {
			return err
		}
		var next alphaPattern
		if next.modules, err = regexp.Compile(fmt.Sprintf(`^(.*\.)?(%s)$`, key)); err != nil {
			return fmt.Errorf("alpha_pattern %.80q is not a regular expression of the kind that is supported; %s", key, mergeWithPEFT)
		}
		if err := d.Decode(&next.alpha); err != nil {
			return fmt.Errorf("alpha_pattern %.80q has no number", key)
		}
		*p = append(*p, next)
	}
	return nil
}
