openapi: 3.0.3
info:
  title: proofkit
  version: "1"
  license: {name: MIT}
  description: |
    The routes of two servers: an issuer (`proofkitd proxy`, or `proofhttp.Handler`) and a
    certificate registry (`proofkitd registry`, or `registry.NewHandler`).

    Each GET route takes HEAD too. A method that is not listed for a path gets that path's 405.
    A proxy sends any other path to an upstream (see recording.md); otherwise that is a 404 with the code `not_found`.

    Being served does not make a proof true: run it through `proofkit verify`.
tags:
  - {name: issuer, description: "Proofs and keys. Pages on any origin may read all but the owner's view."}
  - {name: registry, description: "Certificates and their counts. Pages on any origin may read the counts. A registry also serves them as a page at `/`, and has a `/healthz` of its own: see certificates.md."}
security: []

paths:
  /v1/proof/{id}:
    parameters: [$ref: "#/components/parameters/ProofID"]
    get:
      tags: [issuer]
      operationId: getProof
      summary: The view of a proof that anyone may see
      description: It is pending until its batch has a witness, and may be cached once it has both.
      responses:
        "200": {description: The proof., content: {application/json: {schema: {$ref: "#/components/schemas/PublicProof"}}}}
        "404": {$ref: "#/components/responses/NoProof"}
        "405": {$ref: "#/components/responses/IssuerMethod"}
        "409": {$ref: "#/components/responses/InFlight"}
        "410": {$ref: "#/components/responses/Erased"}
        "503": {$ref: "#/components/responses/StoreUnavailable"}
    options: &preflight
      tags: [issuer]
      summary: A browser's preflight
      responses:
        "204":
          description: Any origin may send GET and HEAD.
          headers: {Access-Control-Allow-Origin: {required: true, schema: {type: string, enum: ["*"]}}}

  /v1/proof/{id}/full:
    parameters: [$ref: "#/components/parameters/ProofID"]
    get:
      tags: [issuer]
      operationId: getOwnerProof
      summary: The owner's view, which can open every field
      description: It goes only to the key that made the call. A proof of a call with no key is served to nobody.
      security: [ownerHeader: [], ownerBearer: []]
      responses:
        "200": {description: The proof with its secrets., content: {application/json: {schema: {$ref: "#/components/schemas/OwnerProof"}}}}
        "401": {description: "`missing_key`: the request has no key.", headers: &challenge {WWW-Authenticate: {required: true, schema: {type: string, enum: [Bearer]}}}, content: &issuerError {application/json: {schema: {$ref: "#/components/schemas/IssuerError"}}}}
        "403": {description: "`forbidden`: the key does not own this proof.", content: *issuerError}
        "404": {$ref: "#/components/responses/NoProof"}
        "405": {$ref: "#/components/responses/IssuerMethod"}
        "409": {$ref: "#/components/responses/InFlight"}
        "410": {$ref: "#/components/responses/Erased"}
        "503": {$ref: "#/components/responses/StoreUnavailable"}

  /v1/proof/{id}/tsr:
    parameters: [$ref: "#/components/parameters/ProofID"]
    get:
      tags: [issuer]
      operationId: getTimestamp
      summary: The RFC 3161 timestamp of the proof's batch
      responses:
        "200": {description: A TimeStampResp in DER., content: {application/timestamp-reply: {schema: {type: string, format: binary}}}}
        "404": {description: "`not_found`: there is no such proof. `no_timestamp`: it has no timestamp yet.", content: *issuerError}
        "405": {$ref: "#/components/responses/IssuerMethod"}
        "409": {$ref: "#/components/responses/InFlight"}
        "410": {$ref: "#/components/responses/Erased"}
        "503": {$ref: "#/components/responses/StoreUnavailable"}
    options: *preflight

  /v1/pubkey:
    get:
      tags: [issuer]
      operationId: getKeys
      summary: Every key that the issuer has used, with its dates
      description: This is the document to give to `proofkit verify --issuer`.
      responses:
        "200": {description: The key history., content: {application/json: {schema: {$ref: "#/components/schemas/KeyHistory"}}}}
        "405": {$ref: "#/components/responses/IssuerMethod"}
        "503": {$ref: "#/components/responses/StoreUnavailable"}
    options: *preflight

  /.well-known/did.json:
    get:
      tags: [issuer]
      operationId: getDID
      summary: The signing keys in use, as a did:web document
      description: It has no dates, so it leaves out retired keys. It has no Rekor keys.
      responses:
        "200": {description: The document for the request's host., content: {application/json: {schema: {$ref: "#/components/schemas/DIDDocument"}}}}
        "405": {$ref: "#/components/responses/IssuerMethod"}
        "503": {$ref: "#/components/responses/StoreUnavailable"}
    options: *preflight

  /healthz:
    get:
      tags: [issuer]
      operationId: getHealth
      summary: Whether calls can be recorded, and what waits for a witness
      description: It answers within 2 seconds. A witness that is down does not change the status, so watch `waiting_since`.
      responses:
        "200": {description: Calls can be recorded., content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        "405": {$ref: "#/components/responses/IssuerMethod"}
        "503": {description: "`store_unavailable`: the store or the signer fails. `bodies_unavailable`: bodies cannot be kept.", content: *issuerError}
    options: *preflight

  /v1/registry/certificates:
    post:
      tags: [registry]
      operationId: submitCertificate
      summary: Register a certificate, or change its visibility
      description: The server checks `body_digest`, `receipt_body` and `signature`. A refusal writes nothing.
      security: [apiKey: []]
      parameters:
        - {name: visibility, in: query, schema: {$ref: "#/components/schemas/Visibility"}, description: "Without it, a new row is private and an old one is left alone."}
      requestBody:
        required: true
        description: >
          The certificate file, of at most 1 MiB, byte for byte: encoding its JSON again invalidates it.
          The Content-Type is not looked at. certificates.md gives the format.
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "200": {description: Your account has sent it before., content: &row {application/json: {schema: {$ref: "#/components/schemas/Row"}}}}
        "201": {description: It is new., content: *row}
        "400": {description: "`invalid_request`: `visibility` is wrong or repeated, the body broke off, or the account has opened its share of cells.", content: &registryError {application/json: {schema: {$ref: "#/components/schemas/RegistryError"}}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {description: "`paid_plan_required`: the account's plan is not paid. `storage_limit_reached`: a new row would take the account over its storage limit.", content: *registryError}
        "409": {description: "`certificate_already_registered`: another account has the row.", content: *registryError}
        "422": {description: "`certificate_unverifiable`: it does not verify, or is too large. `param` is the failure class.", content: *registryError}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Internal"}
    get:
      tags: [registry]
      operationId: listCertificates
      summary: Your account's rows, oldest first
      security: [apiKey: []]
      parameters:
        - {name: after, in: query, schema: {$ref: "#/components/schemas/Hex"}, description: The `next` of the page before.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, default: 100}, description: The most rows to return. More than 100 counts as 100.}
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}
        "400": {description: "`invalid_request`: `limit` is wrong, or `after` is not one of your rows.", content: *registryError}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "405": {$ref: "#/components/responses/RegistryMethod"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Internal"}

  /v1/registry/certificates/{id}/file:
    get:
      tags: [registry]
      operationId: getCertificateFile
      summary: The file of one of your account's rows
      security: [apiKey: []]
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Hex"}, description: The row's id.}
      responses:
        "200": {description: "The certificate, byte for byte as it was first sent. Save it without encoding its JSON again.", content: {application/json: {}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {description: "`not_found`: your account has no such row. Another account's row gets the same response as none.", content: *registryError}
        "405": {$ref: "#/components/responses/RegistryMethod"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Internal"}

  /v1/registry/cells:
    get:
      tags: [registry]
      operationId: listCells
      summary: The counts of each cell that has a listed row
      parameters:
        - {name: If-None-Match, in: header, schema: {type: string}, description: The ETag of an earlier response.}
      responses:
        "200":
          description: The cells, by the bytes of window and then arms.
          headers: &boardHeaders
            ETag: {required: true, schema: {type: string}, description: The same on every replica.}
            Access-Control-Allow-Origin: {required: true, schema: {type: string, enum: ["*"]}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Board"}}}
        "304": {description: No cell has changed., headers: *boardHeaders}
        "405": {$ref: "#/components/responses/RegistryMethod"}
        "500": {$ref: "#/components/responses/Internal"}
    options:
      tags: [registry]
      operationId: preflightCells
      summary: CORS preflight
      responses:
        "204": {description: Any origin may send GET and HEAD.}

components:
  securitySchemes:
    ownerHeader: {type: apiKey, in: header, name: X-Api-Key, description: "The key that made the call. A server with `--owner-header` reads only the header so named."}
    ownerBearer: {type: http, scheme: bearer, description: "The same key, read if there is no X-Api-Key."}
    apiKey: {type: http, scheme: bearer, description: An API key of the registry.}

  parameters:
    ProofID: {name: id, in: path, required: true, schema: {type: string}, description: "The proof's id, which a proxy gives in the header X-ArkForge-Proof-ID."}

  responses:
    NoProof: {description: "`not_found`: there is no such proof.", content: *issuerError}
    IssuerMethod: {description: "`method_not_allowed`: the request had another method.", headers: &allow {Allow: {required: true, schema: {type: string}}}, content: *issuerError}
    InFlight: {description: "`in_flight`: the call has not ended, although the server waited a few seconds for it. It will have a proof.", headers: &retry {Retry-After: {required: true, schema: {type: integer}}}, content: *issuerError}
    Erased: {description: "`erased`: the operator has erased the proof. A copy from before still verifies.", content: *issuerError}
    StoreUnavailable: {description: "`store_unavailable`: the store could not be read. Try again.", headers: *retry, content: *issuerError}
    Unauthorized: {description: "`unauthorized`: there is no API key, or it is unknown.", headers: *challenge, content: *registryError}
    RegistryMethod: {description: "`method_not_allowed`: the request had another method.", headers: *allow, content: *registryError}
    RateLimited: {description: "`rate_limited`: the account is over its rate limit, or is too slow to read its earlier responses. Wait for the seconds in Retry-After.", headers: *retry, content: *registryError}
    Internal: {description: "`internal_error`: the store or the authenticator failed. It is safe to send the request again.", content: *registryError}

  schemas:
    Hex: {type: string, pattern: "^[0-9a-f]{64}$", description: 32 bytes in hex.}
    Hash: {type: string, pattern: "^sha256:[0-9a-f]{64}$"}
    PublicKey: {type: string, pattern: "^ed25519:[A-Za-z0-9_-]{43}$"}
    Count: {type: integer, format: int64, minimum: 0}

    Proof:
      description: A proof of version 3.1. A value in the clear is only a claim until its commitment is opened.
      type: object
      additionalProperties: false
      required: [proof_id, spec_version, hashes, commitments, arkforge_signature, arkforge_pubkey, arkforge_kid, timestamp, disclosed, batch_anchor, timestamp_authority]
      properties:
        proof_id: {type: string, description: It is not signed.}
        spec_version: {type: string, enum: ["3.1"]}
        hashes:
          type: object
          additionalProperties: false
          required: [request, response, chain]
          properties:
            request: {$ref: "#/components/schemas/Hash"}
            response: {$ref: "#/components/schemas/Hash"}
            chain: {$ref: "#/components/schemas/Hash"}
        commitments: {type: object, additionalProperties: {$ref: "#/components/schemas/Hash"}, description: By field name. Their Merkle root is the chain hash.}
        arkforge_signature: {type: string, pattern: "^ed25519:[A-Za-z0-9_-]{86}$", description: Of the chain hash's hex digits.}
        arkforge_pubkey: {$ref: "#/components/schemas/PublicKey"}
        arkforge_kid: {type: string}
        timestamp: {type: string, format: date-time, description: By the issuer's clock.}
        upstream_timestamp: {type: string, description: The API's Date header.}
        seller: &seller {type: string, description: The API's host name.}
        agent_identity: &agent {type: string}
        agent_identity_verified: &verified {type: boolean, description: "Without it, the identity is only the caller's word."}
        did_resolution_status: &resolution {type: string}
        identity_consistent: &consistent {type: boolean}
        provider_payment: {type: object, additionalProperties: false, properties: {receipt_content_hash: {type: string}}}
        disclosed:
          description: The openings of the four identity fields, by name.
          type: object
          additionalProperties:
            type: object
            additionalProperties: false
            required: [nonce, value]
            properties: {nonce: {$ref: "#/components/schemas/Hex"}, value: {nullable: true}}
        batch_anchor:
          description: The path from the chain hash to the root that is witnessed. While pending, it has only a status.
          type: object
          additionalProperties: false
          required: [status]
          properties:
            status: {type: string, enum: [pending, anchored]}
            batch_id: {type: string}
            leaf_index: {$ref: "#/components/schemas/Count"}
            tree_size: {$ref: "#/components/schemas/Count"}
            audit_path: {type: array, items: {$ref: "#/components/schemas/Hex"}}
            root: {$ref: "#/components/schemas/Hash"}
        timestamp_authority:
          type: object
          additionalProperties: false
          required: [status]
          properties:
            status: {type: string, enum: [pending_batch, submitted, verified], description: It is submitted while only the log has answered.}
            provider: {type: string}
            tsr_base64: {type: string, format: byte, description: An RFC 3161 TimeStampResp.}
        transparency_log:
          description: Absent until the log has answered.
          type: object
          additionalProperties: false
          required: [provider, status, uuid, log_index, integrated_time, entry]
          properties:
            provider: {type: string}
            status: {type: string, enum: [verified]}
            uuid: {type: string}
            log_index: {$ref: "#/components/schemas/Count"}
            integrated_time: {type: integer, format: int64, description: In seconds since 1970.}
            entry: {type: object, additionalProperties: true, description: "Rekor's own JSON, which lets the proof verify offline."}
        parties:
          description: Owner only.
          type: object
          additionalProperties: false
          required: [buyer_fingerprint, seller]
          properties:
            buyer_fingerprint: {$ref: "#/components/schemas/Hex"}
            seller: *seller
            agent_identity: *agent
            agent_identity_verified: *verified
            did_resolution_status: *resolution
            identity_consistent: *consistent
        certification_fee: {description: Owner only., type: object, additionalProperties: false, properties: {transaction_id: {type: string}}}
        commitment_nonces: {description: Owner only. Each field's nonce., type: object, additionalProperties: {$ref: "#/components/schemas/Hex"}}
        chain_data: {description: Owner only. Each field's committed value., type: object, additionalProperties: {nullable: true}}
        request_data: {description: Owner only. The document whose hash is `hashes.request`., nullable: true}
        response_data: {description: Owner only. The document whose hash is `hashes.response`., nullable: true}
    PublicProof:
      allOf: [$ref: "#/components/schemas/Proof"]
      not:
        anyOf: [required: [parties], required: [certification_fee], required: [commitment_nonces], required: [chain_data], required: [request_data], required: [response_data]]
    OwnerProof:
      allOf: [$ref: "#/components/schemas/Proof", required: [parties, certification_fee, commitment_nonces, chain_data]]

    KeyHistory:
      description: The two lists are oldest first. The other members repeat the newest key of each that is not retired, if there is one.
      type: object
      additionalProperties: false
      required: [keys, rekor_keys]
      properties:
        pubkey: {$ref: "#/components/schemas/PublicKey"}
        algorithm: {type: string, enum: [Ed25519]}
        kid: {type: string}
        rekor_pubkey: {type: string, description: In PEM.}
        rekor_algorithm: {type: string, enum: [ECDSA-P256-SHA256]}
        rekor_kid: {type: string}
        keys:
          description: The keys that sign proofs.
          type: array
          items:
            type: object
            additionalProperties: false
            required: [kid, public, valid_from, retired_at]
            properties:
              kid: {type: string}
              public: {$ref: "#/components/schemas/PublicKey"}
              valid_from: &bound {type: string, format: date-time, nullable: true, description: Null is no bound.}
              retired_at: *bound
        rekor_keys:
          description: The keys that sign log entries.
          type: array
          items:
            type: object
            additionalProperties: false
            required: [kid, public_pem, valid_from, retired_at]
            properties: {kid: {type: string}, public_pem: {type: string}, valid_from: *bound, retired_at: *bound}
    DIDDocument:
      type: object
      additionalProperties: false
      required: ["@context", id, verificationMethod, authentication, assertionMethod]
      properties:
        "@context": &strings {type: array, items: {type: string}}
        id: {type: string, pattern: "^did:web:"}
        authentication: *strings
        assertionMethod: *strings
        verificationMethod:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [id, type, controller, publicKeyJwk]
            properties:
              id: {type: string, description: Its fragment is the key's id.}
              type: {type: string, enum: [JsonWebKey2020]}
              controller: {type: string}
              publicKeyJwk:
                type: object
                additionalProperties: false
                required: [kty, crv, x]
                properties: {kty: {type: string, enum: [OKP]}, crv: {type: string, enum: [Ed25519]}, x: {type: string}}
    Health:
      type: object
      additionalProperties: false
      required: [status, waiting_proofs, missing_timestamps, missing_log_entries]
      properties:
        status: {type: string, enum: [ok]}
        waiting_proofs: {type: integer, description: "The proofs that have no witness, those of the open batch included."}
        waiting_since: {type: string, format: date-time, description: When the oldest of them was stored.}
        missing_timestamps: {type: integer, description: The closed batches that have no timestamp.}
        missing_log_entries: {type: integer, description: The closed batches that have no log entry.}
    IssuerError:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error:
          type: object
          additionalProperties: false
          required: [code, message, status]
          properties:
            code: {type: string, enum: [missing_key, forbidden, not_found, no_timestamp, method_not_allowed, in_flight, erased, store_unavailable, bodies_unavailable]}
            message: {type: string}
            status: {type: integer, description: The HTTP status.}

    Visibility: {type: string, enum: [listed, private], description: Only a listed row is counted.}
    Row:
      type: object
      additionalProperties: false
      required: [id, account, key_id, fingerprint, window, arms, valid, visibility, registered_at, arm_deltas, positive_control]
      properties:
        id: {type: string, pattern: "^[0-9a-f]{64}$", description: The SHA-256 of the certificate's body in canonical JSON.}
        account: {type: string}
        key_id: {type: string, description: Of the API key that first sent it.}
        fingerprint: {type: string, pattern: "^[0-9a-f]{16}$", description: Of the key that signed it.}
        window: &window {type: string, description: The period that the run was scored over.}
        arms: &arms {type: string, description: "The names of the arms, sorted by bytes and joined with commas."}
        valid: {type: boolean, description: The harness's own verdict on the run.}
        visibility: {$ref: "#/components/schemas/Visibility"}
        registered_at: {type: string, format: date-time}
        arm_deltas:
          type: array
          items:
            description: How far a metric moved from a baseline arm over n observations, with the interval from low to high.
            type: object
            additionalProperties: false
            required: [arm, baseline, metric, "n", delta, low, high]
            properties:
              arm: {type: string}
              baseline: {type: string}
              metric: {type: string}
              "n": {type: integer, format: int64}
              delta: {type: number}
              low: {type: number}
              high: {type: number}
        positive_control:
          description: Whether the harness found a leak that was put there on purpose.
          type: object
          additionalProperties: false
          required: [name, detected, score]
          properties: {name: {type: string}, detected: {type: boolean}, score: {type: number}}
    Page:
      type: object
      additionalProperties: false
      required: [certificates]
      properties:
        certificates: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Row"}}
        next: {type: string, description: "Absent on the last page. Large rows may end a page before `limit`, so go by this."}
    Board:
      type: object
      additionalProperties: false
      required: [cells]
      properties:
        cells:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [window, arms, listed, fingerprints, accounts, quorum, needs]
            properties:
              window: *window
              arms: *arms
              listed: {type: integer, description: The listed certificates.}
              fingerprints: {type: integer, description: The distinct keys that signed them.}
              accounts: {type: integer, description: The distinct accounts that sent them. It plays no part in the quorum.}
              quorum: {type: boolean, description: Whether `listed` and `fingerprints` have reached `needs`.}
              needs:
                description: The thresholds themselves, not what is still lacking.
                type: object
                additionalProperties: false
                required: [listed, fingerprints]
                properties: {listed: {type: integer}, fingerprints: {type: integer}}
    RegistryError:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error:
          type: object
          additionalProperties: false
          required: [code, message, param]
          properties:
            code:
              type: string
              enum: [invalid_request, unauthorized, paid_plan_required, storage_limit_reached, rate_limited, not_found, method_not_allowed, certificate_already_registered, certificate_unverifiable, internal_error]
            message: {type: string}
            param:
              description: The parameter at fault in a 400, the failure class in a 422, or empty.
              type: string
              enum: ["", visibility, after, limit, malformed, unsupported_version, too_large, body_digest, receipt_body, signature]
