//! What the HTTP clients for memnos and for model servers have in common.

use reqwest::{Client, ClientBuilder, NoProxy, Proxy, redirect::Policy};

/// It follows no redirect and uses no proxy but the caller's, since either could take a request to another machine.
pub(crate) fn client(url: &str, proxy: Option<&str>, no_proxy: Option<&str>) -> Result<ClientBuilder, &'static str> {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "the provider with post-quantum key exchange is a far heavier C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder().redirect(Policy::none()).no_proxy();
    if let Some(proxy) = proxy {
        let proxy = Proxy::all(proxy).map_err(|_| "the proxy variable is not an address")?;
        builder = builder.proxy(proxy.no_proxy(no_proxy.and_then(NoProxy::from_string)));
    }
    // Reading the system's certificates takes milliseconds, and fails where there are none.
    Ok(if url.starts_with("http:") { builder.tls_certs_only([]) } else { builder })
}
