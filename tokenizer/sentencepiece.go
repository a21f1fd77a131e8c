package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// metaspace is how a SentencePiece vocabulary spells a space. In a text it is read as one.
const metaspace = "▁"

// appendPiece appends the bytes that a SentencePiece token stands for.
func appendPiece(dst []byte, token string) ([]byte, bool) {
	if b, ok := fallbackByte(token); ok {
		return append(dst, b), true
	}
	return append(dst, strings.ReplaceAll(token, metaspace, " ")...), true
}

// fallbackByte reads a token such as "<0x0A>".
func fallbackByte(token string) (byte, bool) {
	if len(token) != len("<0x0A>") || token[:3] != "<0x" || token[5] != '>' {
		return 0, false
	}
	b, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(b), err == nil
}

// buildSentencePiece makes the merge table and the splitter. Plain holds the tokens that text may reach.
func (t *Tokenizer) buildSentencePiece(v *Vocabulary, plain map[string]int32) (err error) {
	if len(v.Merges) == 0 && len(v.Scores) > 0 {
		t.merges, err = mergesOfScores(v.Tokens, v.Scores, plain)
	} else {
		t.merges, err = newMergeTable(v.Merges, plain, t.Control)
	}
	if err != nil {
		return err
	}
	t.merges.ofRune = map[rune]int32{}
	for token, id := range plain {
		if r, size := utf8.DecodeRuneInString(token); size == len(token) && size > 1 {
			t.merges.ofRune[r] = id
		}
	}
	for b := range t.merges.ofByte {
		id := idOf(plain, fmt.Sprintf("<0x%02X>", b))
		if b < utf8.RuneSelf {
			if own := idOf(plain, strings.ReplaceAll(string(rune(b)), " ", metaspace)); own != none {
				id = own
			}
		}
		t.merges.ofByte[b] = id
	}
	if t.pipeline.split == nil {
		t.pipeline.split = t.splitBetweenMerges()
	}
	return nil
}

// mergesOfScores lists every way to join two tokens into a third. The higher the third's score, the earlier.
func mergesOfScores(tokens []string, scores []float32, plain map[string]int32) (*mergeTable, error) {
	if len(scores) < len(tokens) {
		return nil, fmt.Errorf("it has %d tokens and scores for %d", len(tokens), len(scores))
	}
	ids := make([]int32, 0, len(plain))
	for id, token := range tokens {
		if idOf(plain, token) == int32(id) {
			ids = append(ids, int32(id))
		}
	}
	slices.SortStableFunc(ids, func(a, b int32) int { return cmp.Compare(scores[b], scores[a]) })
	t, turn := &mergeTable{}, int32(0)
	for i, id := range ids {
		if i > 0 && scores[id] != scores[ids[i-1]] {
			turn++
		}
		token := tokens[id]
		for at := range token {
			if left := idOf(plain, token[:at]); left != none {
				if right := idOf(plain, token[at:]); right != none {
					t.parts, t.result, t.turns = append(t.parts, [2]int32{left, right}), append(t.result, id), append(t.turns, turn)
				}
			}
		}
		if len(t.parts) > maxMerges {
			return nil, fmt.Errorf("its tokens can be joined in more than %d ways", maxMerges)
		}
	}
	t.ranks = newPairTable(len(t.parts))
	for rank, p := range t.parts {
		t.ranks.set(p[0], p[1], int32(rank))
	}
	return t, nil
}

// splitBetweenMerges returns a splitter that changes no id. SentencePiece merges a whole text at once, which
// is slow; but a text may be cut at a space or a line break where no merge joins the bytes on both sides.
func (t *Tokenizer) splitBetweenMerges() splitter {
	joined := new([256][256]bool)
	for _, p := range t.merges.parts {
		if left, right := t.Bytes(p[0]), t.Bytes(p[1]); left != nil && right != nil {
			joined[left[len(left)-1]][right[0]] = true
		}
	}
	return func(text string) int {
		for i := 1; i < len(text); i++ {
			if (text[i] == ' ' || text[i] == '\n') && !joined[text[i-1]][text[i]] {
				return i
			}
		}
		return len(text)
	}
}

// splitAtSpaces is Metaspace with split: each space opens a word.
func splitAtSpaces(text string) int {
	if i := strings.IndexByte(text[1:], ' '); i >= 0 {
		return 1 + i
	}
	return len(text)
}
