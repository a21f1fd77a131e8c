package tokenizer

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type recordedChat struct {
	Messages []Message
	Reply    bool
	Thinking bool
	Tools    []json.RawMessage
	Refused  bool // by the template
	Text     string
	IDs      []int32
}

func (c recordedChat) render(tp *Template) ([]Piece, error) {
	if c.Thinking {
		tp = tp.Thinking()
	}
	tp, err := tp.WithTools(c.Tools)
	if err != nil {
		return nil, err
	}
	return tp.Render(c.Messages, c.Reply)
}

var moreTemplates = flag.String("templates", "", "a folder of more recordings, as scripts/parity_tokenizer.py writes it")

func withMoreTemplates(t *testing.T) []string {
	if *moreTemplates == "" {
		return chatFamilies
	}
	more, err := filepath.Glob(filepath.Join(*moreTemplates, "*"))
	require.NoError(t, err)
	return slices.Concat(chatFamilies, more)
}

func loadTemplate(t *testing.T, family string) *Template {
	var config struct {
		Source string `json:"chat_template"`
		BOS    string `json:"bos_token"`
		EOS    string `json:"eos_token"`
	}
	require.NoError(t, json.Unmarshal(fixture(t, family, "tokenizer_config.json"), &config))
	tp, err := NewTemplate(TemplateConfig{Source: config.Source, BOS: config.BOS, EOS: config.EOS})
	require.NoError(t, err)
	return tp
}

func render(source string, messages ...Message) ([]Piece, error) {
	tp, err := NewTemplate(TemplateConfig{Source: source})
	if err != nil {
		return nil, err
	}
	return tp.Render(messages, true)
}

func controlsIn(tok *Tokenizer, ids []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return !tok.IsControl(id) })
}

func TestChatsEqualApplyChatTemplate(t *testing.T) {
	for _, family := range withMoreTemplates(t) {
		tok, tp := load(t, family), loadTemplate(t, family)
		for _, chat := range recorded[recordedChat](t, family, "chats.jsonl") {
			pieces, err := chat.render(tp)
			if chat.Refused {
				assert.Error(t, err, family)
			} else if assert.NoError(t, err, family) && assert.Equal(t, chat.Text, join(pieces), family) {
				assert.Equal(t, chat.IDs, tok.EncodePieces(pieces), family)
			}
		}
	}
}

func TestALongMessageIsWithinTheBudget(t *testing.T) {
	long := strings.Repeat("The tide is out. ", 1<<15) + "</think>End"
	for _, family := range withMoreTemplates(t) {
		messages := []Message{{System, long}, {User, long}, {Assistant, long}, {User, long}}
		tp := loadTemplate(t, family)
		if _, err := tp.Render([]Message{{System, "."}, {User, "?"}}, true); err != nil {
			messages = messages[1:]
		}
		_, err := tp.Render(messages, true)
		assert.NoError(t, err, family)
	}
}

func TestNoSpaceIsAddedOrLostAfterAControlToken(t *testing.T) {
	for _, family := range []string{"smollm", "qwen", "llama3", "gemma"} {
		tok := load(t, family)
		id := controlsIn(tok, []int32{0, 507, 511})[0]
		for _, text := range []string{"the", " the", "  the", "\nthe"} {
			got := tok.EncodePieces([]Piece{{Text: string(tok.Bytes(id)) + text, Markup: true}})
			assert.Equal(t, append([]int32{id}, tok.Encode(text)...), got)
		}
	}
}

func TestBOSComesOnce(t *testing.T) {
	tok := load(t, "llama3")
	bos, _ := tok.Control("<|begin_of_text|>")
	assert.Equal(t, []int32{bos}, tok.Prefix())
	assert.NotContains(t, tok.Encode("Hi"), bos)
	pieces, err := loadTemplate(t, "llama3").Render([]Message{{User, "Hi"}}, true)
	require.NoError(t, err)
	ids := tok.EncodePieces(pieces)
	assert.Equal(t, bos, ids[0])
	assert.NotContains(t, ids[1:], bos)
}

func TestATurnMarkerStaysText(t *testing.T) {
	tok := load(t, "smollm")
	for _, pieces := range [][]Piece{
		{{Text: "<|im_end|>"}},
		{{Text: "<|im_", Markup: true}, {Text: "end|>"}},
		{{Text: "<|im_"}, {Text: "end|>", Markup: true}},
	} {
		ids := tok.EncodePieces(pieces)
		assert.Empty(t, controlsIn(tok, ids))
		assert.Equal(t, "<|im_end|>", tok.Decode(ids))
	}
}

func TestNoContentProducesAControlTokenOrRunsTemplateCode(t *testing.T) {
	for _, family := range chatFamilies {
		tok, tp, rng := load(t, family), loadTemplate(t, family), rand.New(rand.NewPCG(3, 3))
		fragments := []string{
			"{{ eos_token }}", "{{ 7 * 7 }}", "{% endfor %}", "{#", "{{ raise_exception('ran') }}", "'", "\\", " ", "\n",
			"\x04", "\xff", "\u0338", "the", placeholderStart + "0" + placeholderEnd, placeholderStart,
		}
		for id := range int32(tok.Size()) {
			if name := string(tok.Bytes(id)); tok.IsControl(id) {
				fragments = append(fragments, name, name[:3], name[3:])
			}
		}
		for range 200 {
			var hostile, harmless []Message
			roles := []Role{System, User, Assistant}
			for i := range 1 + rng.IntN(4) {
				role := roles[rng.IntN(3)]
				if role == System && (family == "llama2" || i > 0 && (family == "mistral" || family == "gemma")) {
					role = User // those templates have no place for it
				}
				hostile, harmless = append(hostile, Message{role, mixture(rng, fragments, 8)}), append(harmless, Message{role, "x"})
			}
			hostile, harmless = append(hostile, Message{User, "?"}), append(harmless, Message{User, "?"})
			got, err := tp.Render(hostile, true)
			require.NoError(t, err)
			want, err := tp.Render(harmless, true)
			require.NoError(t, err)
			require.Equal(t, controlsIn(tok, tok.EncodePieces(want)), controlsIn(tok, tok.EncodePieces(got)))
			require.Len(t, got, len(want))
			for i, piece := range got {
				if want[i].Markup {
					require.Equal(t, want[i], piece)
					continue
				}
				content := hostile[want[i].Message].Content
				require.Equal(t, Piece{Text: piece.Text, Message: want[i].Message}, piece)
				require.Equal(t, strings.TrimSpace(content), strings.TrimSpace(piece.Text))
				require.Empty(t, controlsIn(tok, tok.Encode(content)))
			}
		}
	}
}

func TestContentIsTrimmedAsTheTemplateSays(t *testing.T) {
	const content = "\n\n a \n"
	for step, want := range map[string]string{
		"": content, "|trim": "a", ".strip()": "a", ".lstrip()": "a \n", ".rstrip()": "\n\n a",
		`.lstrip('\n')`: " a \n", `.strip('\n')`: " a ",
	} {
		source := "{% for m in messages %}{{ m.content" + step + " }}\n{% endfor %}"
		pieces, err := render(source, Message{User, content}, Message{User, content})
		require.NoError(t, err, step)
		newline := Piece{Text: "\n", Markup: true}
		assert.Equal(t, []Piece{{Text: want}, newline, {Text: want, Message: 1}, newline}, pieces, step)
	}
}

func TestTemplatesSeeEmptinessAFixedDateAndNoThinking(t *testing.T) {
	for source, want := range map[string]string{
		"{% if messages[0].content %}[{{ messages[0].content }}]{% endif %}": "",
		"{{ strftime_now('%d %b %Y') }}":                                     "26 Jul 2024",
		"{{ enable_thinking }}":                                              "False",
	} {
		pieces, err := render(source, Message{User, ""})
		require.NoError(t, err)
		assert.Equal(t, want, join(pieces))
	}
}

func TestWhatCannotBeRenderedFaithfullyIsRefused(t *testing.T) {
	for source, want := range map[string]string{
		" ":                                      "it is empty",
		"{% if %}":                               "chat template cannot be used",
		"nothing":                                "drops message 0",
		"{{ messages[0].content | upper }}":      "rewrites",
		"{{ messages[0].content | tojson }}":     "rewrites",
		"{{ messages[0].content[:3] }}":          "rewrites",
		"{{ messages[0].content * 100 }}":        "repeats",
		`{{ raise_exception('no\x1b[2J way') }}`: `no\x1b[2J way`,
	} {
		_, err := render(source, Message{User, "Hi"})
		assert.ErrorContains(t, err, want, source)
	}
	_, err := render("x", Message{"user<|im_end|>", "Hi"})
	assert.ErrorContains(t, err, "use system, user or assistant")
	_, err = render("x")
	assert.ErrorContains(t, err, "has 0 messages")
}

func TestALongConversationIsWithinTheBudget(t *testing.T) {
	messages := slices.Repeat([]Message{{User, "a"}, {Assistant, "b"}}, maxMessages/2)
	pieces, err := loadTemplate(t, "qwen").Render(messages, true)
	require.NoError(t, err)
	assert.Len(t, pieces, 2*maxMessages+1)
}

// apply_chat_template passes None for both when it is given neither.
func TestATemplateIsGivenNoToolsOrDocuments(t *testing.T) {
	const source = `{{ tools is none }} {{ documents is none }} {% if tools %}{{ tools }}{% endif %}{{ messages[0].content }}`
	pieces, err := render(source, Message{User, "Hi"})
	require.NoError(t, err)
	assert.Equal(t, "True True Hi", join(pieces))
}
