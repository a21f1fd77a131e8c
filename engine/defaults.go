package engine

import (
	"github.com/divkv/divkv/engine/rerank"
)

// DefaultSettings returns the settings of the divkv command. They differ from the zero Settings in
// that spans are recalled by a cross-encoder, a *rerank.Lazy, which is downloaded and loaded at the
// first choice between spans. It takes its Threads and Progress from the options. Use the result
// for every workspace, so that they share it.
//
// If the cross-encoder cannot be had, warn hears why, and BM25 recalls alone. With a nil warn, the
// turn fails instead.
func DefaultSettings(options Options, warn func(message string)) Settings {
	var fallBack func(error)
	if warn != nil {
		fallBack = func(err error) { warn("recalling by BM25 alone, because the reranker did not load: " + err.Error()) }
	}
	return Settings{Recall: rerank.NewLazy(rerank.Options{Threads: options.Threads, Progress: inBytes(options.Progress)}, fallBack)}
}

// inBytes passes on the progress of downloads.
func inBytes(progress func(Progress)) func(file string, done, total int64) {
	return func(file string, done, total int64) {
		if progress != nil {
			progress(Progress{Task: file, Done: done, Total: total, Bytes: true})
		}
	}
}
