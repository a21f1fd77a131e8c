package models

import (
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/divkv/divkv/tokenizer"
)

const ggufTokenizer = "tokenizer.ggml."

// The values of tokenizer.ggml.token_type that are not plain text.
const (
	unknownToken = 2
	controlToken = 3
	addedToken   = 4
	paddingToken = 5
)

// largeVocabulary tokens leave megabytes of garbage.
const largeVocabulary = 1 << 15

// opensWithBOS lists the byte-level pipelines that llama.cpp gives a BOS when a file does not say.
var opensWithBOS = []string{"llama-bpe", "llama-v3", "llama3", "tekken", "pixtral"}

// readGGUFTokenizer reads the vocabulary, the template and the generation settings.
func (c *Checkpoint) readGGUFTokenizer(m *metadata) error {
	v, err := ggufVocabulary(m)
	if err != nil {
		return err
	}
	name := func(role string) string {
		if id := ggufTokenID(m, role); id >= 0 && int(id) < len(v.Tokens) {
			return strings.Clone(v.Tokens[id])
		}
		return ""
	}
	c.template = tokenizer.TemplateConfig{
		Source:     setting(m, "tokenizer.chat_template", ""),
		ToolSource: setting(m, "tokenizer.chat_template."+toolTemplate, ""),
		BOS:        name("bos"), EOS: name("eos"), Pad: name("padding"), Unknown: name("unknown"),
	}
	c.setTokenizer(func() (*tokenizer.Tokenizer, error) {
		t, err := tokenizer.FromVocabulary(v)
		large := len(v.Tokens) >= largeVocabulary
		v = tokenizer.Vocabulary{}
		if large {
			// Half of the heap is now garbage. It goes back while the weights are still loading, and so
			// before memory is at its peak.
			debug.FreeOSMemory()
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		return t, nil
	})
	return c.readGGUFGeneration(m)
}

func ggufVocabulary(m *metadata) (tokenizer.Vocabulary, error) {
	v := tokenizer.Vocabulary{
		Tokens: setting(m, ggufTokenizer+"tokens", []string(nil)),
		Pre:    setting(m, ggufTokenizer+"pre", ""),
	}
	kind := setting(m, ggufTokenizer+"model", "")
	switch kind {
	case "gpt2", "gemma4":
		v.Merges = setting(m, ggufTokenizer+"merges", []string(nil))
	case "llama":
		v.Scores = setting(m, ggufTokenizer+"scores", []float32(nil))
		v.SpacePrefix = setting(m, ggufTokenizer+"add_space_prefix", true)
	default:
		return v, unsupported("tokenizer %.64q", kind)
	}
	v.SentencePiece = kind != "gpt2"
	usually := v.SentencePiece || slices.Contains(opensWithBOS, v.Pre)
	if id := ggufTokenID(m, "bos"); id >= 0 && setting(m, ggufTokenizer+"add_bos_token", usually) {
		v.Prefix = []int32{id}
	}
	if id := ggufTokenID(m, "eos"); id >= 0 && setting(m, ggufTokenizer+"add_eos_token", false) {
		v.Suffix = []int32{id}
	}

	kinds := setting(m, ggufTokenizer+"token_type", []int32(nil))
	if len(kinds) != len(v.Tokens) {
		return v, fmt.Errorf("it has %d tokens and types for %d; download it again", len(v.Tokens), len(kinds))
	}
	// The format cannot say that Phi-3's added tokens swallow the white space after them.
	phi3 := v.SentencePiece && setting(m, "general.architecture", "") == "phi3"
	for id, kind := range kinds {
		name := v.Tokens[id]
		// Old files have some ends of a turn as user-defined tokens, or in SentencePiece as ordinary ones.
		ends := (kind == addedToken || v.SentencePiece) && slices.Contains(turnEnds, name)
		switch {
		case kind == paddingToken:
			v.Tokens[id] = ""
		case kind == unknownToken, kind == controlToken, kind == addedToken, ends:
			strips := phi3 && name != "<unk>" && name != "<s>" && name != "<|endoftext|>"
			v.Added = append(v.Added, tokenizer.AddedToken{ID: int32(id), Special: kind != addedToken || ends, RStrip: strips})
		}
	}
	for len(v.Tokens) > 0 && kinds[len(v.Tokens)-1] == paddingToken {
		v.Tokens = v.Tokens[:len(v.Tokens)-1]
	}
	return v, nil
}

// ggufTokenID returns the token with a role such as "eos", or -1.
func ggufTokenID(m *metadata, role string) int32 {
	absent := int64(-1)
	if setting(m, ggufTokenizer+"model", "") == "llama" {
		if id := slices.Index([]string{"unknown", "bos", "eos"}, role); id >= 0 {
			absent = int64(id) // SentencePiece's own order
		}
	}
	return int32(min(max(setting(m, ggufTokenizer+role+"_token_id", absent), -1), math.MaxInt32))
}
