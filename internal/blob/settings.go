package blob

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

const amazon = "https://s3.amazonaws.com"

// settings are what AWS's SDK reads from its variables and from the files in ~/.aws.
type settings struct {
	aws.Config
	variables config.EnvConfig
	profile   config.SharedConfig
}

// readSettings uses no network.
func readSettings() (s settings, err error) {
	// The mode "auto" would ask the instance's metadata service.
	s.Config, err = config.LoadDefaultConfig(context.Background(), config.WithDefaultsMode(aws.DefaultsModeStandard))
	if err != nil {
		return s, fmt.Errorf("the AWS settings: %w", err)
	}
	for _, source := range s.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			s.variables = source
		case config.SharedConfig:
			s.profile = source
		}
	}
	if (variable("AWS_ACCESS_KEY_ID") == "") != (variable("AWS_SECRET_ACCESS_KEY") == "") {
		return s, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set; set both")
	}
	// The SDK's last resort is the instance's role. Unasked, that would delay every anonymous
	// request, and offer the role's keys to a store that is not Amazon's.
	if aws.IsCredentialsProvider(s.Credentials, (*ec2rolecreds.Provider)(nil)) &&
		s.variables.EC2IMDSClientEnableState != imds.ClientEnabled && s.profile.CredentialSource == "" {
		s.Credentials = nil
	}
	return s, nil
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// endpoint returns the store's address: a variable before a profile, and S3's own before that of all services.
func (s settings) endpoint() (*url.URL, error) {
	if ignored := cmp.Or(s.variables.IgnoreConfiguredEndpoints, s.profile.IgnoreConfiguredEndpoints); ignored != nil && *ignored {
		return url.Parse(amazon)
	}
	for _, setting := range []struct{ name, value string }{
		{"AWS_ENDPOINT_URL_S3", variable("AWS_ENDPOINT_URL_S3")},
		{"AWS_ENDPOINT_URL", variable("AWS_ENDPOINT_URL")},
		{"the endpoint_url of s3 in the AWS profile's services", s.profile.Services.ServiceValues["s3"]["endpoint_url"]},
		{"the AWS profile's endpoint_url", s.profile.BaseEndpoint},
	} {
		if setting.value == "" {
			continue
		}
		u, err := url.Parse(setting.value)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" ||
			u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
			// The value is not quoted, since it may hold a password.
			return nil, fmt.Errorf("%s must be http://HOST[:PORT] or https://HOST[:PORT], with no user or path", setting.name)
		}
		return u, nil
	}
	if doubt := s.doubt(); doubt != "" {
		return nil, fmt.Errorf("%s, so Amazon may not be the store that you mean; set AWS_ENDPOINT_URL_S3 to the store, or to %s", doubt, amazon)
	}
	return url.Parse(amazon)
}

// doubt describes a sign that the user has named a store in a way that the SDK passes over.
func (s settings) doubt() string {
	for _, name := range []string{"AWS_ENDPOINT", "AWS_S3_ENDPOINT", "AWS_S3_ENDPOINT_URL", "S3_ENDPOINT", "S3_ENDPOINT_URL"} {
		if variable(name) != "" {
			return name + " is set, which AWS's SDKs do not read"
		}
	}
	if name := s.profile.ServicesSectionName; name != "" && len(s.profile.Services.ServiceValues) == 0 {
		return fmt.Sprintf("the AWS profile's services %.80q are not defined", name)
	}
	path := cmp.Or(s.variables.SharedConfigFile, config.DefaultSharedConfigFilename())
	switch data, err := os.ReadFile(path); {
	case err != nil && (s.variables.SharedConfigFile != "" || !errors.Is(err, fs.ErrNotExist)):
		return path + " cannot be read"
	case bytes.HasPrefix(data, []byte("\ufeff")) || bytes.IndexByte(data, 0) >= 0:
		return path + " has a byte order mark or is UTF-16, which AWS's SDKs do not read"
	}
	return ""
}
