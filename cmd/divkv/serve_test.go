package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestServeRefusesWrongUsageBeforeItLoadsAModel(t *testing.T) {
	t.Setenv(apiKeyVariable, "")
	dir := folderOf(t, map[string]string{"short": "a key\n", "alone": "0123456789abcdef\n"})
	for cause, args := range map[string][]string{
		"needs API keys": {"--listen", "0.0.0.0:0"}, "HOST:PORT": {"--listen", "8080"}, "above 0": {"--idle", "0s"},
		"at least 16": {"--api-keys", filepath.Join(dir, "short")}, "not a kind of location": {"--archive", "gs://b"},
	} {
		runWith(t, "", append([]string{"serve", "--recall", "bm25", "-m", "absent"}, args...)...).requireRefusal(t, exitUsage, cause)
	}
	runWith(t, "", "serve", "--api-keys", filepath.Join(dir, "alone")).requireRefusal(t, exitFailure, "a tenant and a key")
}

func TestServeTakesAKeyFileAsWindowsSavesItAndStopsWhenInterrupted(t *testing.T) {
	keys := filepath.Join(folderOf(t, map[string]string{"keys": "\uFEFF# the lab\r\n\r\nlab\t0123456789abcdef \r\n"}), "keys")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	log, logged := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer logged.Close()
		args := []string{"serve", "-m", tinyLlama, "--device", "cpu", "--threads", "1", "--listen", "127.0.0.1:0", "--api-keys", keys, "--recall", "bm25"}
		status <- run(ctx, args, &console{out: io.Discard, err: logged})
	}()
	line, _ := bufio.NewReader(log).ReadString('\n')
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the pipe
	_, url, ok := strings.Cut(strings.TrimSpace(line), " at ")
	require.True(t, ok, line)
	for key, want := range map[string]int{"0123456789abcdef": 200, "lab": 401} {
		request, err := http.NewRequest("POST", url+"/v1/chat/completions", strings.NewReader(`{"messages":[{"role":"user","content":"Hi"}],"max_tokens":2}`))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+key)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, want, response.StatusCode)
	}
	interrupt()
	require.Equal(t, exitInterrupted, <-status)
}
