package config

// Kafka names a cluster.
type Kafka struct {
	// Each is `host:port`. Required without `--sandbox`.
	Brokers []string `yaml:"brokers"`
	// `true` trusts the system's roots, and a mapping switches TLS on too. Version 1.2 or later. Default: off.
	TLS *TLS `yaml:"tls"`
	// Authentication. `PLAIN`, and `OAUTHBEARER` beyond loopback, need `tls`, or else `tls: false` spelt out. See docs/security.md#kafka.
	// Default: off.
	SASL *SASL `yaml:"sasl"`
	// How long the group waits for a silent process before it moves that process's partitions.
	SessionTimeout Duration `yaml:"session_timeout" default:"45s"`
	// Under `consumer` the brokers assign partitions (KIP-848, Kafka 4.0 and later), and set the session timeout too.
	GroupProtocol string `yaml:"group_protocol" default:"classic" oneof:"classic consumer"`
	// Makes this process a static member of its pipelines' groups, so that a restart within `session_timeout` causes no rebalance. Each
	// process needs its own, and the same after a restart. See docs/deployment.md#zones-and-static-membership. Default: off.
	InstanceID string `yaml:"instance_id"`
	// This process's zone, as in the brokers' `broker.rack`. Pipelines then fetch from a replica there, if the brokers allow it. Default: the leader.
	Rack string `yaml:"rack"`
	// The name by which brokers log weir, and apply quotas to it. Default: `weir`.
	ClientID string `yaml:"client_id"`
	// For what weir produces: topic outputs, dead letters and results. Azure Event Hubs needs `none`. Default: `snappy`.
	Compression string `yaml:"compression" oneof:"none gzip snappy lz4 zstd"`
}

// TLS switches TLS on. With no files it trusts the system's roots.
type TLS struct {
	// PEM certificates to trust. Default: the system's roots.
	CAFile string `yaml:"ca_file" path:"true"`
	// For mutual TLS: a client certificate, followed by its intermediates, in PEM. Required with `key_file`.
	CertFile string `yaml:"cert_file" path:"true"`
	// That certificate's key, in unencrypted PEM. Required with `cert_file`.
	KeyFile string `yaml:"key_file" path:"true"`
	// The name to expect in the server's certificate. The check cannot be switched off. Default: the host that is dialled.
	ServerName string `yaml:"server_name"`
}

// The mechanisms that take no password.
const (
	OAuthBearer = "OAUTHBEARER"
	GoogleIAM   = "GOOGLE_IAM"
	AWSIAM      = "AWS_MSK_IAM"
)

// SASL authenticates to Kafka. Each mechanism takes some of the keys.
type SASL struct {
	// How weir signs in. `GOOGLE_IAM` and `AWS_MSK_IAM` need `tls`. Required.
	Mechanism string `yaml:"mechanism" oneof:"PLAIN SCRAM-SHA-256 SCRAM-SHA-512 OAUTHBEARER GOOGLE_IAM AWS_MSK_IAM"`
	// The user, or API key. For `GOOGLE_IAM`, the principal's email, which is needed only where the credentials name no service account.
	// Required for `PLAIN` and SCRAM.
	Username string `yaml:"username"`
	// The password, or API secret. Required for `PLAIN` and SCRAM.
	Password Secret `yaml:"password"`
	// For `OAUTHBEARER`: the token.
	Token Secret `yaml:"token"`
	// For `OAUTHBEARER`, in place of a token: a client that gets tokens.
	OAuth *OAuth `yaml:"oauth"`
	// For `OAUTHBEARER`: SASL extensions, by name.
	Extensions map[string]string `yaml:"extensions"`
	// For `GOOGLE_IAM`, as under `bigquery`. Setting this or `impersonate` leaves both of that block's aside.
	// Default: that of `bigquery`.
	CredentialsFile string `yaml:"credentials_file" path:"true"`
	// For `GOOGLE_IAM`, as under `bigquery`. Default: that of `bigquery`.
	Impersonate string `yaml:"impersonate"`
}

// OAuth gets bearer tokens by the client credentials grant.
type OAuth struct {
	// The token endpoint, for the client credentials grant. Redirects are not followed. Required.
	TokenURL string `yaml:"token_url"`
	// The client. Required.
	ClientID string `yaml:"client_id"`
	// Sent by basic authentication, and in the form if that is refused. Required.
	ClientSecret Secret `yaml:"client_secret"`
	// The scopes to ask for.
	Scopes []string `yaml:"scopes"`
	// Further form fields, such as `audience`.
	Parameters map[string]string `yaml:"parameters"`
	// For an `https://` URL. Default: the system's roots.
	TLS *TLS `yaml:"tls"`
}

// Registry names a Confluent-compatible schema registry.
type Registry struct {
	// A Confluent-compatible registry, by `http://` or `https://`. Required without `--sandbox`.
	URL string `yaml:"url"`
	// For basic authentication.
	Username string `yaml:"username"`
	// That user's password.
	Password Secret `yaml:"password"`
	// A bearer token, in place of a user.
	Token Secret `yaml:"token"`
	// In place of a token: a client that gets tokens.
	OAuth *OAuth `yaml:"oauth"`
	// Further HTTP headers by name, such as Confluent Cloud's `target-sr-cluster`.
	Headers map[string]Secret `yaml:"headers"`
	// For an `https://` URL. Default: the system's roots.
	TLS *TLS `yaml:"tls"`
	// Ids whose schemas are gone for good. Records that name one become dead letters, where many of them would otherwise hold.
	LostIDs []int `yaml:"lost_ids"`
}

// BigQuery names where tables go unless an output says otherwise. Its credentials are Cloud Storage's too.
type BigQuery struct {
	// The project of tables that name none. Required with tables.
	Project string `yaml:"project"`
	// The dataset of tables that name none, dead letters included. Required unless all name theirs.
	Dataset string `yaml:"dataset"`
	// Where weir creates a missing dataset. Default: BigQuery's.
	Location string `yaml:"location"`
	// The labels of such a dataset, by the rules of an output's `labels`.
	DatasetLabels map[string]string `yaml:"dataset_labels"`
	// A service account's key, a Workload Identity Federation config, or a file that `gcloud auth application-default login` wrote. See
	// docs/security.md#google.
	// Default: Application Default Credentials.
	CredentialsFile string `yaml:"credentials_file" path:"true"`
	// The email of a service account to act as. That account needs the roles, and weir's own only the right to impersonate it. See
	// docs/security.md#google-roles.
	Impersonate string `yaml:"impersonate"`
	// Writes to a stand-in, in plaintext, and looks up no credential. Not with `credentials_file` or `impersonate`.
	Emulator *Emulator `yaml:"emulator"`
}

// Emulator points weir at a stand-in: plaintext, and no credential is looked up.
type Emulator struct {
	// The `host:port` of its REST API. Required.
	HTTP string `yaml:"http"`
	// The `host:port` of its Storage Write API. Required.
	GRPC string `yaml:"grpc"`
}
