package tokenizer

import "slices"

// stage is a normalizer, pre-tokenizer, post-processor or decoder of tokenizer.json.
type stage struct {
	Type string `json:"type"`

	// Sequence, under the name that each kind of stage gives it.
	Normalizers   []*stage `json:"normalizers"`
	PreTokenizers []*stage `json:"pretokenizers"`
	Processors    []*stage `json:"processors"`
	Decoders      []*stage `json:"decoders"`

	// ByteLevel.
	AddPrefixSpace bool  `json:"add_prefix_space"`
	UseRegex       *bool `json:"use_regex"` // true if absent

	// Digits.
	IndividualDigits bool `json:"individual_digits"`

	// Split.
	Pattern  struct{ Regex, String string } `json:"pattern"`
	Behavior string                         `json:"behavior"`
	Invert   bool                           `json:"invert"`

	// TemplateProcessing.
	Single        []struct{ SpecialToken, Sequence *struct{ ID string } } `json:"single"`
	SpecialTokens map[string]struct{ IDs []int32 }                        `json:"special_tokens"`
}

// flatten lists the stages that s stands for, in the order they run. A Sequence inside another
// stays as it is, and is refused by name.
func (s *stage) flatten() []*stage {
	if s == nil {
		return nil
	}
	if s.Type != "Sequence" {
		return []*stage{s}
	}
	return slices.DeleteFunc(slices.Concat(s.Normalizers, s.PreTokenizers, s.Processors, s.Decoders),
		func(part *stage) bool { return part == nil })
}

func (f *tokenizerFile) pipeline() (p pipeline, err error) {
	if err := f.Model.check(); err != nil {
		return p, err
	}
	p.wholeWords = f.Model.IgnoreMerges
	for _, s := range f.Normalizer.flatten() {
		if s.Type != "NFC" {
			return p, unsupported("normalizer %.64q", s.Type)
		}
		p.nfc = true
	}
	for _, s := range f.Decoder.flatten() {
		if s.Type != "ByteLevel" {
			return p, unsupported("decoder %.64q", s.Type)
		}
	}
	for _, t := range f.AddedTokens {
		if t.LStrip || t.RStrip || t.SingleWord {
			return p, unsupported("lstrip, rstrip or single_word on added token %.64q", t.Content)
		}
	}
	p.split, err = splitterOf(f.PreTokenizer.flatten())
	return p, err
}

func (m *bpeModel) check() error {
	switch {
	case m.ByteFallback:
		return unsupported("byte_fallback, as in SentencePiece vocabularies,")
	case m.Dropout != 0:
		return unsupported("dropout")
	case m.Prefix != "":
		return unsupported("continuing_subword_prefix")
	case m.Suffix != "":
		return unsupported("end_of_word_suffix")
	}
	return nil
}

// splitterOf accepts ByteLevel alone, after Digits, or after a Split with a known pattern.
func splitterOf(stages []*stage) (splitter, error) {
	var names []string
	for _, s := range stages {
		switch {
		case s.Type == "ByteLevel" && s.AddPrefixSpace:
			return nil, unsupported("add_prefix_space")
		case s.Type == "Digits" && !s.IndividualDigits:
			return nil, unsupported("Digits without individual_digits")
		case s.Type == "Split" && splitters[s.Pattern.Regex] == nil:
			return nil, unsupported("the Split pattern %.200q", s.Pattern.Regex+s.Pattern.String)
		case s.Type == "Split" && (s.Behavior != "Isolated" || s.Invert):
			return nil, unsupported("Split with behavior %.64q and invert %t", s.Behavior, s.Invert)
		case s.Type == "ByteLevel" && s.UseRegex != nil && !*s.UseRegex:
			names = append(names, "ByteLevel without use_regex")
		default:
			names = append(names, s.Type)
		}
	}
	switch {
	case slices.Equal(names, []string{"ByteLevel"}):
		return splitGPT2, nil
	case slices.Equal(names, []string{"Digits", "ByteLevel"}):
		return splitSmolLM, nil
	case slices.Equal(names, []string{"Split", "ByteLevel without use_regex"}):
		return splitters[stages[0].Pattern.Regex], nil
	}
	return nil, unsupported("pre-tokenizer %.64q", names[:min(len(names), 8)])
}

// prefixOf returns the ids that a post-processor puts before a single text.
func prefixOf(processor *stage) ([]int32, error) {
	var prefix []int32
	for _, s := range processor.flatten() {
		if s.Type == "ByteLevel" { // it changes only offsets
			continue
		}
		if s.Type != "TemplateProcessing" {
			return nil, unsupported("post-processor %.64q", s.Type)
		}
		last := len(s.Single) - 1
		if last < 0 || s.Single[last].Sequence == nil {
			return nil, unsupported("a post-processor that adds tokens after the text")
		}
		var ids []int32
		for _, item := range s.Single[:last] {
			if item.SpecialToken == nil {
				return nil, unsupported("a post-processor that repeats the text")
			}
			special, ok := s.SpecialTokens[item.SpecialToken.ID]
			if !ok || len(special.IDs) != 1 {
				return nil, unsupported("post-processor token %.64q, which is not one id,", item.SpecialToken.ID)
			}
			ids = append(ids, special.IDs[0])
		}
		if prefix = append(ids, prefix...); len(prefix) > maxPrefix {
			return nil, unsupported("a post-processor that adds more than %d tokens", maxPrefix)
		}
	}
	return prefix, nil
}
