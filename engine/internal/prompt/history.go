package prompt

import (
	"slices"
	"strings"

	"github.com/divkv/divkv/tokenizer"
)

// Said is a span of an earlier message or reply. Each keeps the turn change that follows it, so a
// history starts and ends at the opening of a user's turn, as the view around it does.
type Said struct {
	Text  string
	Turn  int
	Reply bool
}

func (s Said) continues(last Said) bool { return s.Turn == last.Turn && s.Reply == last.Reply }

// turnChange is what stands between two messages.
type turnChange struct {
	pieces []tokenizer.Piece
	space  string // the end of it that belongs to the next word's token
}

// exchange renders a message and its reply as they stand before a later message, and returns where
// the three are. A template that cannot write them has no pieces.
func (f *Format) exchange(message, reply string) (pieces []tokenizer.Piece, at [3]int, err error) {
	if f.dialogue == nil {
		return nil, at, nil
	}
	pieces, err = f.dialogue.Render([]tokenizer.Message{
		{Role: tokenizer.User, Content: message}, {Role: tokenizer.Assistant, Content: reply}, {Role: tokenizer.User, Content: "?"},
	}, true)
	for i := range at {
		at[i] = slices.IndexFunc(pieces, func(p tokenizer.Piece) bool { return !p.Markup && p.Message == i })
	}
	if at[0] < 0 || at[1] < at[0] || at[2] < at[1] {
		return nil, at, err
	}
	return pieces, at, nil
}

// readTurnChanges reads them off a short conversation. A template that cannot write one gets plain text.
func (f *Format) readTurnChanges() error {
	f.asked.pieces, f.answered.pieces = []tokenizer.Piece{text(plainReply + " ")}, []tokenizer.Piece{text(gap)}
	pieces, at, _ := f.exchange("?", ".")
	if f.writesHistory = pieces != nil; f.writesHistory {
		f.asked.pieces, f.answered.pieces = slices.Clip(pieces[at[0]+1:at[1]]), slices.Clip(pieces[at[1]+1:at[2]])
	}
	_, f.asked.space = f.beforeWord(f.tokenizer.Continue, f.asked.pieces)
	_, f.answered.space = f.beforeWord(f.tokenizer.Continue, f.answered.pieces)

	_, _, change, err := f.render(nil, "?")
	if err != nil {
		return err
	}
	f.Reasoning.Opened = f.Reasoning.leavesOpen(change)
	switch {
	case f.template == nil:
		f.Space = " "
	case !strings.HasSuffix(f.tokenizer.Join(f.tokenizer.Continue(change)), " "):
		f.Space = f.asked.space
	}
	return nil
}

// Kept applies the template's rules on content to a history, each to a whole message: Qwen3's cuts a
// reply's reasoning, and Llama 3's trims. A span of which nothing is left is dropped, but each message keeps
// one. Kept[i] comes from history[from[i]].
func (f *Format) Kept(history []Said) (kept []Said, from []int, err error) {
	for start, end := 0, 0; start < len(history); start = end {
		var texts []string
		for ; end < len(history) && history[end].continues(history[start]); end++ {
			texts = append(texts, history[end].Text)
		}
		if texts, err = f.keptOf(texts, history[start].Reply); err != nil {
			return nil, nil, err
		}
		before := len(kept)
		for i := start; i < end; i++ {
			said := history[i]
			cutAway := texts[i-start] == "" && said.Text != ""
			if said.Text = texts[i-start]; !cutAway || i == end-1 && len(kept) == before {
				kept, from = append(kept, said), append(from, i)
			}
		}
	}
	return kept, from, nil
}

// keptOf returns what the template leaves of each span of one message.
func (f *Format) keptOf(spans []string, reply bool) ([]string, error) {
	whole := strings.Join(spans, gap)
	left, err := f.earlier(whole, reply)
	if err != nil {
		return nil, err
	}
	kept, at := make([]string, len(spans)), strings.LastIndex(whole, left)
	rewritten := at < 0
	for i, span := range spans {
		if rewritten {
			if kept[i], err = f.earlier(span, reply); err != nil {
				return nil, err
			}
			continue
		}
		kept[i] = span[min(max(at, 0), len(span)):min(max(at+len(left), 0), len(span))]
		at -= len(span) + len(gap)
	}
	return kept, nil
}

// earlier returns what the template writes of a message that is not the last.
func (f *Format) earlier(content string, reply bool) (string, error) {
	if !f.writesHistory || content == "" {
		return content, nil
	}
	contents, own := [2]string{"?", "."}, 0
	if reply {
		own = 1
	}
	contents[own] = content
	pieces, at, err := f.exchange(contents[0], contents[1])
	if pieces == nil {
		return content, err
	}
	return pieces[at[own]].Text, nil
}

func (f *Format) around(history []Said, i int) (before, after []tokenizer.Piece) {
	said := history[i]
	if said.Reply && (i == 0 || history[i-1].Turn != said.Turn) {
		before = f.asked.pieces
	}
	switch {
	case i+1 == len(history) || history[i+1].Turn != said.Turn:
		return before, f.answered.pieces
	case history[i+1].Reply != said.Reply:
		return before, f.asked.pieces
	}
	return before, []tokenizer.Piece{text(gap)}
}

// Said returns the tokens of history[i], of which those from first up to end are its own words.
// The history is one that Kept returned.
func (f *Format) Said(history []Said, i int) (tokens []int32, first, end int) {
	said, space := history[i], ""
	if i == 0 || !said.continues(history[i-1]) {
		if space = f.answered.space; said.Reply {
			space = f.asked.space
		}
	}
	before, after := f.around(history, i)
	tokens = f.following(before...)
	first = len(tokens)
	words := []tokenizer.Piece{text(space + said.Text)}
	own := f.tokenizer.Continue(words)
	if !f.writesHistory || i+1 < len(history) && history[i+1].continues(said) {
		return slices.Concat(tokens, own, f.following(after...)), first, first + len(own)
	}
	all := f.following(append(words, after...)...)
	return append(tokens, all...), first, first + f.endOf(own, all)
}
