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
	AddPrefixSpace *bool `json:"add_prefix_space"` // Metaspace too, in old files
	UseRegex       *bool `json:"use_regex"`        // true if absent

	// Digits.
	IndividualDigits bool `json:"individual_digits"`

	// Prepend; Replace, with Pattern.
	Prepend string `json:"prepend"`
	Content string `json:"content"`

	// Metaspace.
	Replacement   string `json:"replacement"`
	PrependScheme string `json:"prepend_scheme"` // "always" if absent
	Split         *bool  `json:"split"`          // true if absent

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

func (f *tokenizerFile) pipeline() (pipeline, error) {
	if err := f.Model.check(); err != nil {
		return pipeline{}, err
	}
	for _, t := range f.AddedTokens {
		if t.SingleWord {
			return pipeline{}, unsupported("single_word on added token %.64q", t.Text)
		}
	}
	if f.Model.ByteFallback {
		return f.sentencePiecePipeline()
	}
	return f.byteLevelPipeline()
}

func (f *tokenizerFile) byteLevelPipeline() (p pipeline, err error) {
	p.wholeWords = f.Model.IgnoreMerges
	for _, s := range f.Normalizer.flatten() {
		if s.Type != "NFC" {
			return p, unsupported("normalizer %.64q without byte_fallback", s.Type)
		}
		p.nfc = true
	}
	for _, s := range f.Decoder.flatten() {
		if s.Type != "ByteLevel" {
			return p, unsupported("decoder %.64q without byte_fallback", s.Type)
		}
	}
	p.split, err = splitterOf(f.PreTokenizer.flatten())
	return p, err
}

// sentencePiecePipeline accepts spaces that a Replace normalizer spells, after a Prepend or not, or that Metaspace does.
func (f *tokenizerFile) sentencePiecePipeline() (pipeline, error) {
	p, spelt := pipeline{sentencePiece: true}, false
	for _, s := range f.Normalizer.flatten() {
		switch {
		case s.Type == "Prepend" && s.Prepend == metaspace && p.space == neverSpace:
			p.space = prependSpace
		case s.Type == "Replace" && s.Pattern.String == " " && s.Content == metaspace:
			spelt = true
		default:
			return p, unsupported("normalizer %.64q with byte_fallback", s.Type)
		}
	}
	for _, s := range f.PreTokenizer.flatten() {
		switch {
		case s.Type == "Split" && s.Pattern.String == " " && !s.Invert && spelt: // no space is left to split at
		case s.Type == "Metaspace" && s.Replacement == metaspace && p.space == neverSpace:
			if err := p.setMetaspace(s); err != nil {
				return p, err
			}
			spelt = true
		default:
			return p, unsupported("pre-tokenizer %.64q with byte_fallback", s.Type)
		}
	}
	for _, s := range f.Decoder.flatten() {
		if !slices.Contains([]string{"Replace", "Metaspace", "ByteFallback", "Fuse", "Strip"}, s.Type) {
			return p, unsupported("decoder %.64q with byte_fallback", s.Type)
		}
	}
	switch {
	case !spelt:
		return p, unsupported("byte_fallback with no step that spells a space as %q", metaspace)
	case f.Model.IgnoreMerges:
		return p, unsupported("ignore_merges with byte_fallback")
	}
	return p, nil
}

func (p *pipeline) setMetaspace(s *stage) error {
	rule, ok := map[string]spaceRule{"": alwaysSpace, "always": alwaysSpace, "first": firstSpace, "never": neverSpace}[s.PrependScheme]
	if !ok {
		return unsupported("prepend_scheme %.64q", s.PrependScheme)
	}
	if s.AddPrefixSpace == nil || *s.AddPrefixSpace {
		p.space = rule
	}
	if s.Split == nil || *s.Split {
		p.split = splitAtSpaces
	}
	return nil
}

func (m *bpeModel) check() error {
	switch {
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
		case s.Type == "ByteLevel" && s.AddPrefixSpace != nil && *s.AddPrefixSpace:
			return nil, unsupported("add_prefix_space")
		case s.Type == "Digits" && !s.IndividualDigits:
			return nil, unsupported("Digits without individual_digits")
		case s.Type == "Split" && splitters[s.Pattern.Regex] == nil:
			return nil, unsupported("the Split pattern %.200q", s.Pattern.Regex+s.Pattern.String)
		case s.Type == "Split" && s.Behavior != "Isolated" && (s.Behavior != "Removed" || !s.Invert):
			// To remove what does not match is to isolate what does, since these patterns match everything.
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

// affixesOf returns the ids that a post-processor puts before and after a single text.
func affixesOf(processor *stage) (prefix, suffix []int32, err error) {
	for _, s := range processor.flatten() {
		if s.Type == "ByteLevel" { // it changes only offsets
			continue
		}
		if s.Type != "TemplateProcessing" {
			return nil, nil, unsupported("post-processor %.64q", s.Type)
		}
		var before, after []int32
		texts := 0
		for _, item := range s.Single {
			if item.SpecialToken == nil {
				texts, before, after = texts+1, after, nil
				continue
			}
			special, ok := s.SpecialTokens[item.SpecialToken.ID]
			if !ok || len(special.IDs) != 1 {
				return nil, nil, unsupported("post-processor token %.64q, which is not one id,", item.SpecialToken.ID)
			}
			after = append(after, special.IDs[0])
		}
		if texts != 1 {
			return nil, nil, unsupported("a post-processor that has the text %d times", texts)
		}
		if prefix, suffix = append(before, prefix...), append(suffix, after...); len(prefix)+len(suffix) > maxAffix {
			return nil, nil, unsupported("a post-processor that adds more than %d tokens", maxAffix)
		}
	}
	return prefix, suffix, nil
}
