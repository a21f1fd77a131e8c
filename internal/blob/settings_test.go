package blob

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// configure replaces the user's own AWS settings with the text of a config file, and variables as NAME=VALUE.
func configure(t *testing.T, file string, variables ...string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "S3_") {
			t.Setenv(name, "")
		}
	}
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	t.Setenv("AWS_CONFIG_FILE", path)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", path+".none")
	for _, entry := range variables {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// No request is made here: only the address is worked out.
func TestTheEndpointIsChosenAsAWSsSDKsChooseIt(t *testing.T) {
	const profiles = "[default]\nendpoint_url = http://default.invalid\n" +
		"[profile lab]\nendpoint_url = http://lab.invalid\nservices = own\n[services own]\ns3 =\n  endpoint_url = http://services.invalid\n"
	for _, c := range []struct{ file, variables, want, refusal string }{
		{want: amazon},
		{file: profiles, want: "http://default.invalid"},
		{file: strings.ReplaceAll(profiles, "\n", "\r\n"), variables: "AWS_PROFILE=lab", want: "http://services.invalid"},
		{file: profiles, variables: "AWS_PROFILE=lab AWS_ENDPOINT_URL=http://all.invalid", want: "http://all.invalid"},
		{variables: "AWS_ENDPOINT_URL=http://all.invalid AWS_ENDPOINT_URL_S3=http://s3.invalid", want: "http://s3.invalid"},
		{file: profiles, variables: "AWS_ENDPOINT_URL=http://all.invalid AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true", want: amazon},
		{file: profiles, variables: "AWS_PROFILE=lba", refusal: "lba"},
		{variables: "AWS_ENDPOINT_URL_S3=s3.invalid", refusal: "AWS_ENDPOINT_URL_S3 must be"},
		{variables: "S3_ENDPOINT_URL=http://s3.invalid", refusal: "S3_ENDPOINT_URL is set"},
		{variables: "AWS_CONFIG_FILE=absent", refusal: "absent cannot be read"},
		{file: "\ufeff" + profiles, refusal: "byte order mark"},
		{file: "[default]\nservices = onw\n", refusal: `"onw" are not defined`},
	} {
		t.Run(c.want+c.refusal, func(t *testing.T) {
			configure(t, c.file, strings.Fields(c.variables)...)
			client, err := newClient()
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, client.EndpointURL().String())
		})
	}
}

func TestKeysRegionAndCertificatesComeFromAProfile(t *testing.T) {
	signatures := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signatures <- r.Header.Get("Authorization")
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	}))
	defer server.Close()
	bundle := filepath.Join(t.TempDir(), "bundle.pem")
	require.NoError(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	profile := "[default]\nregion = eu-north-1\nca_bundle = " + bundle + "\nendpoint_url = " + server.URL + "\n"

	const saved = "aws_access_key_id = saved\naws_secret_access_key = x\n"
	for _, c := range []struct{ keys, variables, want string }{
		{want: `^$`},
		{keys: saved, want: `Credential=saved/\d+/eu-north-1/`},
		{saved, "AWS_ACCESS_KEY_ID=given AWS_SECRET_ACCESS_KEY=x AWS_DEFAULT_REGION=us-west-2", `Credential=given/\d+/us-west-2/`},
	} {
		// Should the instance's role be sought, it is from the mock, which then has one request too many.
		configure(t, profile+c.keys, append(strings.Fields(c.variables), "AWS_EC2_METADATA_SERVICE_ENDPOINT="+server.URL)...)
		store, err := Open("s3://bucket/kv", time.Minute)
		require.NoError(t, err)
		_, err = get(t.Context(), store, "a")
		require.NoError(t, err)
		assert.Regexp(t, c.want, <-signatures)
	}
}

func TestWhatACredentialProcessPrintsIsNeverShown(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs a shell")
	}
	configure(t, "[default]\ncredential_process = echo hunter2\n", "AWS_REGION=us-east-1")
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	store, err := Open("s3://bucket/kv", time.Minute)
	require.NoError(t, err)
	_, err = get(t.Context(), store, "a")
	require.ErrorContains(t, err, "credential_process")
	assert.NotContains(t, err.Error(), "hunter2")
}
