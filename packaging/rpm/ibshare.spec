# For RHEL 9 and its rebuilds, with CRB and EPEL. docs/install.md has the commands, and says what was tried.
# It uses none of a distribution's own macros, so that scripts/check-packages can build the same text on Debian.

# --without opensm: neither the plugin nor the lab, which alone need OpenSM's headers.
%bcond_without opensm
# --without bundled: the libraries of sources 1 to 7 come from the system.
%bcond_without bundled

%global _lto_cflags %{nil}
%global units %{_prefix}/lib/systemd/system
%global docs %{_datadir}/doc
%global completions %{_datadir}/bash-completion/completions
%global python python3%[0%{?rhel} == 9 ? ".11" : ""]
# OpenSM loads only a plugin that was built for its own version.
%global opensm_version %(grep -soP 'OSM_VERSION\\D*\\K[0-9.]+' %{_includedir}/infiniband/opensm/osm_version.h || echo 0)

Name:           ibshare
Version:        0.1.0
Release:        1%{?dist}
Summary:        Weighted bandwidth sharing for InfiniBand tenants
License:        BSD-2-Clause%{?with_bundled: AND MIT AND BSL-1.0 AND CC0-1.0}
Source0:        %{name}-%{version}.tar.gz

%if %{with bundled}
# Missing from RHEL 9 and EPEL, or older there than what IBShare is tested with. They are linked statically.
Source1:        https://github.com/fmtlib/fmt/archive/9.1.0/fmt-9.1.0.tar.gz
Source2:        https://github.com/gabime/spdlog/archive/v1.10.0/spdlog-1.10.0.tar.gz
Source3:        https://github.com/jbeder/yaml-cpp/archive/yaml-cpp-0.7.0/yaml-cpp-0.7.0.tar.gz
Source4:        https://github.com/jupp0r/prometheus-cpp/archive/v1.0.1/prometheus-cpp-1.0.1.tar.gz
Source5:        https://github.com/TartanLlama/expected/archive/v1.1.0/expected-1.1.0.tar.gz
Source6:        https://github.com/kainjow/Mustache/archive/v4.1/mustache-4.1.tar.gz
Source7:        https://github.com/chriskohlhoff/asio/archive/asio-1-22-1/asio-1.22.1.tar.gz
Provides:       bundled(fmt) = 9.1.0
Provides:       bundled(spdlog) = 1.10.0
Provides:       bundled(yaml-cpp) = 0.7.0
Provides:       bundled(prometheus-cpp) = 1.0.1
Provides:       bundled(expected) = 1.1.0
Provides:       bundled(mustache) = 4.1
Provides:       bundled(asio) = 1.22.1
%else
BuildRequires:  fmt-devel >= 9 spdlog-devel yaml-cpp-devel >= 0.7 prometheus-cpp-devel
BuildRequires:  expected-devel mustache-devel asio-devel
%endif

%if 0%{?rhel} == 9
BuildRequires:  gcc-toolset-12-gcc-c++ gcc-toolset-12-annobin-plugin-gcc
%else
BuildRequires:  gcc-c++ >= 12
%endif
BuildRequires:  cmake >= 3.22 ninja-build gawk gzip
BuildRequires:  cli11-devel json-devel flatbuffers-devel flatbuffers-compiler
BuildRequires:  pkgconfig(libibumad) pkgconfig(libibmad) pkgconfig(libibnetdisc) pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libmicrohttpd) pkgconfig(gnutls) pkgconfig(libcurl) pkgconfig(libsystemd)
BuildRequires:  pkgconfig(smartcols) pkgconfig(icu-uc)
%if %{with opensm}
BuildRequires:  opensm-devel
%endif
Requires(post): systemd
Suggests:       jq perftest

%description
The daemon ibshared enforces tenants' weights, guarantees and caps with
virtual lanes and congestion control. The command ibshare shows and changes
its policy, and plans from files.

%package kube
Summary:        Kubernetes controller for IBShare
BuildArch:      noarch
Requires:       %{python}-requests

%description kube
It makes a Kubernetes cluster's FabricTenant resources into tenants through
ibshared's API. Its manifests and its image's recipe come with it.

%if %{with opensm}
%package opensm-plugin
Summary:        OpenSM plugin for IBShare
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       opensm%{?_isa} = %{opensm_version}

%description opensm-plugin
It gives ibshared the topology, routes and counters, and makes OpenSM's own
sweeps write the daemon's tables.

%package lab
Summary:        Simulated InfiniBand fabric for trying an IBShare policy
Requires:       %{name}%{?_isa} = %{version}-%{release}
Recommends:     %{name}-opensm-plugin ibsim infiniband-diags

%description lab
A packet simulator with congestion control, for trying a policy without
hardware, alone or behind ibsim with the real OpenSM and daemon.
%endif

%prep
%setup -q
%if %{with bundled}
for source in %{SOURCE1} %{SOURCE2} %{SOURCE3} %{SOURCE4} %{SOURCE5} %{SOURCE6} %{SOURCE7}; do
  name=$(basename "${source%%-*}")
  mkdir -p "bundled/$name"
  tar -xf "$source" -C "bundled/$name" --strip-components=1
  find "bundled/$name" -maxdepth 2 \( -name 'LICENSE*' -o -name COPYING \) -exec cat {} + >"LICENSE.$name"
done
%endif

%build
%if 0%{?rhel} == 9
. /opt/rh/gcc-toolset-12/enable
%endif
%{set_build_flags}
%if %{with bundled}
export CMAKE_PREFIX_PATH="$PWD/bundled"
library() {
  name=$1
  shift
  cmake -S "bundled/$name" -B "bundled/$name/out" -G Ninja -DCMAKE_BUILD_TYPE=None -DBUILD_TESTING=OFF \
    -DCMAKE_INSTALL_PREFIX="$PWD/bundled" -DCMAKE_POSITION_INDEPENDENT_CODE=ON "$@"
  cmake --build "bundled/$name/out" %{?_smp_mflags} --target install
}
library fmt -DFMT_TEST=OFF -DFMT_DOC=OFF
library spdlog -DSPDLOG_FMT_EXTERNAL=ON -DSPDLOG_BUILD_EXAMPLE=OFF
library yaml-cpp -DYAML_CPP_BUILD_TESTS=OFF -DYAML_CPP_BUILD_TOOLS=OFF
library prometheus-cpp -DENABLE_PULL=OFF -DENABLE_PUSH=OFF -DENABLE_COMPRESSION=OFF -DENABLE_TESTING=OFF
library expected -DEXPECTED_BUILD_PACKAGE=OFF
install -D bundled/mustache/mustache.hpp bundled/include/kainjow/mustache.hpp
cp -r bundled/asio/asio/include/asio* bundled/include
%endif
cmake -B build -G Ninja -DCMAKE_UNITY_BUILD=ON -DIBSHARE_TESTS=OFF -DIBSHARE_OPENSM=%{with opensm} \
  -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build
install -D -m 0644 config/ibshared.yaml %{buildroot}%{_sysconfdir}/ibshare/ibshared.yaml
rm %{buildroot}%{docs}/*/copyright
ln -sf ibshare %{buildroot}%{completions}/ibshared
# Debian's CMake installs a plugin without that bit, and rpmbuild then passes it over.
find %{buildroot} -name libibshare_osm.so -exec chmod 0755 {} +
find %{buildroot}%{_datadir}/ibshare -type f -executable \
  -exec sed -i '1s|/env bash$|/bash|; 1s|/python3 |/%{python} |' {} +

%check
%{buildroot}%{_bindir}/ibshare check config/policy.yaml
%if %{with opensm}
%{buildroot}%{_bindir}/ibshare-lab run tests/scenarios/weights-lanes.yaml
%endif

# The service is neither enabled nor started: it has no policy yet.
%post
systemd-sysusers ibshare.conf || :
if [ -d /run/udev ]; then
  udevadm control --reload || :
  udevadm trigger --subsystem-match=infiniband_mad || :
fi

# The ports keep their settings. Only the operator may decide to change a running fabric: `ibshare restore`.
%preun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
  systemctl stop ibshared.service 'ibshared@*.service' || :
  systemctl disable ibshared.service ibshared@.service || :
fi

%postun
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  [ "$1" -eq 0 ] || systemctl try-restart ibshared.service 'ibshared@*.service' || :
fi

%files
%license LICENSE*
%dir %{_sysconfdir}/ibshare
%config(noreplace) %{_sysconfdir}/ibshare/ibshared.yaml
%{_bindir}/ibshare
%{_bindir}/ibshared
%{units}/ibshared.service
%{units}/ibshared@.service
%{_prefix}/lib/sysusers.d/ibshare.conf
%{_prefix}/lib/udev/rules.d/91-ibshare.rules
%{_datadir}/ibshare/
%exclude %{_datadir}/ibshare/kubernetes
%{completions}/ibshare
%{completions}/ibshared
%{_mandir}/man1/ibshare.1*
%{_mandir}/man5/ibshare-policy.5*
%{_mandir}/man8/ibshared.8*
%doc %{docs}/ibshare/

%files kube
%license LICENSE
%{_bindir}/ibshare-kube
%dir %{_datadir}/ibshare
%{_datadir}/ibshare/kubernetes/
%{_mandir}/man8/ibshare-kube.8*

%if %{with opensm}
%files opensm-plugin
%{_libdir}/libibshare_osm.so

%files lab
%{_bindir}/ibshare-lab
%{completions}/ibshare-lab
%{_mandir}/man1/ibshare-lab.1*
%doc %{docs}/ibshare-lab/
%endif

%changelog
* Thu Dec 31 2026 IBShare contributors - 0.1.0-1
- Built from the source tree. Its git log lists the changes.
