package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir/weir/internal/fault"
)

func (c Config) mechanism() (sasl.Mechanism, error) {
	scramAuth := func(context.Context) (scram.Auth, error) {
		password, err := c.password()
		return scram.Auth{User: c.Username, Pass: password}, err
	}
	switch c.Mechanism {
	case "PLAIN":
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			password, err := c.password()
			sent.add(password)
			return plain.Auth{User: c.Username, Pass: password}, err
		}), nil
	case "SCRAM-SHA-256":
		return scram.Sha256(scramAuth), nil
	case "SCRAM-SHA-512":
		return scram.Sha512(scramAuth), nil
	case "OAUTHBEARER":
		if c.Token == nil {
			return nil, errors.New("OAUTHBEARER needs a token")
		}
		return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := c.Token(ctx)
			sent.add(token)
			return oauth.Auth{Token: token, Extensions: c.Extensions}, err
		}), nil
	case "AWS_MSK_IAM":
		return newMSK(), nil
	default:
		return nil, fmt.Errorf("unknown SASL mechanism %q", c.Mechanism)
	}
}

func (c Config) password() (password string, err error) {
	err = errors.New("there is none")
	if c.Password != nil {
		password, err = c.Password()
	}
	if err != nil {
		return "", fault.Hold(fault.PermissionDenied, fmt.Errorf("kafka's password: %w", err), "check kafka.sasl.password_file")
	}
	return password, nil
}
