package main

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/isolation"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/rerank"
)

// settingsFlags are how a workspace's turns run.
type settingsFlags struct {
	engine.Settings
	recall, reranker string
}

var (
	modes      = map[string]engine.Mode{"tiered": engine.Tiered, "rag": engine.RAG, "flat": engine.Flat}
	isolations = map[string]isolation.Policy{"span": isolation.Span{}, "data": isolation.Data{}}
	// recalls lacks rerank, which has a model to load.
	recalls = map[string]recall.Policy{"bm25": recall.BM25{}, "keys": recall.Keys{}, "summaries": recall.Summaries{}}
)

// addRemembered adds the settings that a stored workspace keeps.
func (s *settingsFlags) addRemembered(f *pflag.FlagSet) {
	f.Var(budget(&s.L1), "l1", "budget of the commands (default: a quarter of the window, at most 8K)")
	f.Var(budget(&s.L2), "l2", "budget of the data in view (default: half the window, at most 1K)")
	f.Var(budget(&s.History), "history", "how much of L2 the latest turns may take (default: 3/8, or 3/4 with no documents)")
	f.Var(budget(&s.Span), "span", "the most tokens in a span (default 256)")
	f.Var(&parsed{kind: "tokens", parse: func(text string) error {
		if s.Quota = -1; strings.EqualFold(text, "none") {
			return nil
		}
		return budget(&s.Quota).Set(text)
	}}, "quota", "collect documents, unvetted first, to keep L3's text within this (default none)")
	f.Var(named(&s.Triage, engine.TriagePlatform, engine.TriageStrict), "triage", "platform (default), or strict: commands pass two gates")
	f.Var(named(&s.Paste, engine.PastePermissive, engine.PasteBySize, engine.PasteStrict),
		"paste", "when text pasted into a message is data: permissive (never; default), size (over 256 tokens) or strict")
	f.Var(named(&s.Personal, engine.PersonalKeep, engine.PersonalRedact, engine.PersonalQuarantine),
		"personal", "e-mail addresses, phone and card numbers, and keys: keep (default), redact or quarantine")
}

func (s *settingsFlags) add(f *pflag.FlagSet) {
	s.addRemembered(f)
	f.Var(choice(&s.Mode, "tiered", modes), "mode", "tiered; rag (the recalled spans in an ordinary prompt); flat (all text in one)")
	f.Var(choice(&s.Isolation, "span", isolations), "isolation", "span (each is encoded alone, and cached) or data (each sees those before it)")
	f.Var(choice(&s.recall, "", map[string]string{"bm25": "bm25", "rerank": "rerank", "keys": "keys", "summaries": "summaries"}),
		"recall", "how spans are chosen: rerank (default; bm25 if its model cannot be had), bm25, keys or summaries")
	f.StringVar(&s.reranker, "reranker", rerank.DefaultModel, "the cross-encoder of --recall rerank")
	f.Var(count(&s.Hops, 1, 4), "hops", "recall so many times, each time with a draft of the answer")
	f.Var(positive(&s.Gate.Temperature), "gate-temperature", "divides the reader's scores on data")
	f.Var(positive(&s.Gate.Scale), "gate-scale", "multiplies the log-sum-exp of data against that of commands")
	f.Var(named(&s.Verify, engine.VerifyOff, engine.VerifyFreed, engine.VerifyKept), "verify", "check each answer against its sources; --verify=kept leaves the evidence in the history")
	f.Lookup("verify").NoOptDefVal = string(engine.VerifyFreed)
}

// addAccess adds the flags that say who asks.
func (s *settingsFlags) addAccess(f *pflag.FlagSet) {
	f.StringVar(&s.Access.User, "user", "", "who asks: an owner sees their own records at any sensitivity")
	f.Var(unmarshalled("level", &s.Access.Clearance), "clearance", "the most sensitive records to recall: public (default), internal, confidential or secret")
	f.StringVar(&s.Access.Purpose, "purpose", "", "also recall records that are for this purpose")
	f.StringVar(&s.Access.Scope, "scope", "", "also recall records of this scope")
	f.Float64Var(&s.Access.Confidence, "min-confidence", 0, "recall no record of less confidence")
}

// openRecall sets the recall policy. By default it is a reranker that has yet to load, and that gives
// way to BM25 with a warning if it cannot. The result must be closed, whatever the policy.
func (s *settingsFlags) openRecall(ctx context.Context, c *console, threads int) (*rerank.Lazy, error) {
	if s.Recall = recalls[s.recall]; s.Recall != nil {
		return new(rerank.Lazy), nil
	}
	reranker, err := openReranker(ctx, c, s.reranker, s.recall != "", threads)
	s.Recall = reranker
	return reranker, err
}
